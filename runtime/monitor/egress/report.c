/* The relay's and the dialer's side of reporting. It waits rather than lose a report. */

#include <stdio.h>

#include "base/socket.h"
#include "runtime/monitor/egress/messages.h"

void report_send(int monitor, const struct egress_report *report)
{
	/* It fails only when the monitor is gone, and then the container is being killed. */
	send_with_fds(monitor, report, sizeof(*report), NULL, 0);
}

void report_connection(int monitor, enum report_kind kind, const char *host, uint16_t port,
		       const char *remote, const char *reason)
{
	struct egress_report report = {.kind = kind, .port = port};

	snprintf(report.host, sizeof(report.host), "%s", host);
	snprintf(report.remote, sizeof(report.remote), "%s", remote ? remote : "");
	snprintf(report.reason, sizeof(report.reason), "%s", reason ? reason : "");
	report_send(monitor, &report);
}
