/* Inside the supervisor process. */
#pragma once

#include "runtime/monitor/audit/audit.h"
#include "runtime/state/follow.h"

struct supervisor {
	/* Not locked. */
	struct container container;
	/* Where notices come in. */
	int listener;
	/* A pidfd of the present init, or -1 while the container hibernates or has ended. */
	int init;
	struct follower follower;
	/* A pidfd of the command that will say how the container ended, or -1. */
	int attendant;
	/* A pidfd of the process that kills the container if this one dies. */
	int guard;
	/* Whoever waits for the log to be complete, to remove or take over the container; or -1. */
	int waiter;

	int64_t kill_at;
	/* Why it was killed from here, or NULL. */
	const char *kill_reason;
	/* Whether there is no more to supervise, and whether the container still lives on. */
	bool ended, released;
	/* -1 while it is not known. */
	int exit_status;

	struct egress_helper egress;
	struct audit audit;
};

/* Returns when the container has ended and the log is complete. */
void supervisor_run(struct supervisor *supervisor);

/* Ends all of the container's processes, or its hibernation. */
void supervisor_kill(struct container *container);

int guard_start(struct supervisor *supervisor, struct error *err);
void guard_dismiss(struct supervisor *supervisor);
