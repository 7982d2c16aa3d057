/*
 * The audit of a guest, from gVisor's trace points.
 *
 *   gVisor's kernel ---- its connection ----> runcage-audit ---- activities ----> the monitor
 *                              ^                    ^
 *                              +----- the init -----+  takes the connection, and hands it on
 *
 * The init keeps the connection too. So it outlasts a monitor, as that of a pool's member must,
 * and while nobody reads it, gVisor waits and loses nothing.
 */
#pragma once

#include "base/json.h"
#include "runtime/plan/plan.h"

/* In the container's folder. The init sends each connection of gVisor's to the latest caller. */
#define GVISOR_AUDIT_SOCKET "audit.sock"

/* What runsc takes as --pod-init-config: the trace points, and the socket to send them to. */
int gvisor_trace_points(struct arena *arena, const struct plan *plan, const char *endpoint,
			struct json **config, struct error *err);

/* For the tier's row. */
int gvisor_report_activity(int state_dir, int monitor, struct error *err);
