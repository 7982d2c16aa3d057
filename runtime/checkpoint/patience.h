/* Waits for CRIU as long as it gets somewhere: as long as it or a helper reads or writes. */
#pragma once

#include "runtime/linux/cgroup/cgroup.h"

/* A running CRIU, which leads a process group. */
struct criu_link {
	int channel;
	int pidfd;
	pid_t pid;
	/* Unless NULL, it restores into this, and what it makes there works for it too. */
	const struct cgroup *cgroup;
	/* Whether it may have to wait for a restore that somebody has yet to start. */
	bool awaits_peer;
};

/*
 * Returns 1 once there is a message, and 0 if CRIU has ended without one. Unless NULL, `check` is
 * called meanwhile. After its failure or -ETIMEDOUT, CRIU is still there to be stopped.
 */
int criu_await(const struct criu_link *link, int (*check)(void *context, struct error *err),
	       void *context, struct error *err);

/* Waits for its end, and stops it if that does not come. */
void criu_await_end(const struct criu_link *link);

/* Hangs up first. */
void criu_link_let_go(struct criu_link *link);

/* Gives it a moment to take its code out of the workload, and then kills it and its helpers. */
void criu_stop(const struct criu_link *link);
