/* The relay's and the dialer's side of reporting. It waits rather than lose a report. */
#pragma once

#include "runtime/monitor/egress/messages.h"

void report_send(int supervisor, const struct egress_report *report);

/* `remote` and `reason` may be NULL. */
void report_connection(int supervisor, enum report_kind kind, const char *host, uint16_t port,
		       const char *remote, const char *reason);
