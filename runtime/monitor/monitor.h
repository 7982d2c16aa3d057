/*
 * runcage-monitor, the one process beside a container that needs one: for its time limit, timers,
 * egress, audit log, pooled output or set-gid volume. It lasts across hibernations and ends with
 * the container. If it is killed, its guard kills the container. Only the lifecycle starts it.
 */
#pragma once

#include "runtime/state/container.h"

/* The FIFOs in the container's folder that it copies to `container->output`. */
extern const char *const monitor_fifos[2];

/* What the lifecycle does for it. The last two are called with the exclusive lock. */
struct monitor_actions {
	int (*kill)(struct container *container, int signal, bool all, struct error *err);
	int (*pause)(struct container *container, struct error *err);
	int (*destroy)(struct container *container, struct error *err);
};

/* Needs a lock, and an init. The monitor is an orphan, which a subreaper has to reap one day. */
int monitor_start(struct container *container, const struct monitor_actions *actions,
		  struct error *err);

/* Why an idle pause only froze it, for whoever wakes it to say. */
#define IDLE_WARNING_FILE "warning"

/* The idle time counts from now. It is also not idle while anybody holds its lock. */
void container_mark_used(const struct container *container);

/* Returns a descriptor, or a negative number, that keeps it awake for as long as it is open. */
int container_keep_awake(const struct container *container);
