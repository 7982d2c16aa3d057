/* Acts on timeouts and idleness. The broker only compares the times of files: see entry.h. */
#pragma once

#include "server/broker/entry.h"

#define SWEEPERS 4

/* Apart, so that slow dumps hold up no timeout. */
struct sweepers {
	pid_t of_timeouts[SWEEPERS], of_idleness[SWEEPERS];
};

/*
 * Starts a process for each entry that is due, as long as there is a 0 in `running` for its pid.
 * Returns the milliseconds until the next is due, of those that were not.
 */
int64_t sweep_start_due(const struct server *server, struct sweepers *running);

/* Takes every `step`th sandbox from `first` on. Returns whether all of those are on disk. */
bool sweep_hibernate(const struct server *server, size_t first, size_t step);
