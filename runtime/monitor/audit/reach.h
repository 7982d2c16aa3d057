/* Whether a workload could write to its audit log, or put another file in its place. */
#pragma once

#include "runtime/monitor/audit/writable.h"

/* In these, `log` is an absolute path, whose file need not exist yet. */

/* Before a sandbox is made: through the caller's own output, or `output_folder` unless NULL. */
int reach_check_outputs(const char *log, const char *output_folder, struct error *err);

/* Before a container starts: through its mounts, its descriptors, or a second name. */
int reach_check_container(const char *log, pid_t init, const struct writable_space *space,
			  struct error *err);
