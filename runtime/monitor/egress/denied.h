/* The latest of what egress has refused, for the verdicts of calls. */
#pragma once

#include "runtime/monitor/egress/egress.h"

#define MAX_DENIED 100

/* Starts zeroed. Each host, port and reason is there once, the latest last. */
struct denied_hosts {
	struct egress_report *reports;
	size_t count;
};

void denied_hosts_note(struct denied_hosts *denied, const struct egress_report *report);
/* As the JSON of `denied_hosts`, with those from the time `since_us` on. */
void denied_hosts_write(const struct denied_hosts *denied, int64_t since_us, int file);
