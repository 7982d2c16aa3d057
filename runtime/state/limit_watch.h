/*
 * systemd removes a container's cgroup as soon as it is empty, and with it the counters of the
 * limits that were hit. So under systemd somebody has to note each limit as it is hit.
 */
#pragma once

#include "base/loop.h"
#include "runtime/state/container.h"

/* All zero until it is started. */
struct limit_watch {
	const char *path;
	struct watch counters[2];
};

/* In the caller's event loop, with memory from `arena`. Does nothing without systemd. */
void limit_watch_start(struct limit_watch *watch, struct arena *arena,
		       const struct container *container);

/* Looks once more first. */
void limit_watch_stop(struct limit_watch *watch);

/* The same in a process of its own that ends with the init, where nothing of runcage's stays. */
void limit_watch_detach(const struct container *container, int init);

/* Whether a watch, or the init of a tier that counts for itself, has noted "memory" or "pids". */
bool limit_was_noted(const struct container *container, const char *name);
