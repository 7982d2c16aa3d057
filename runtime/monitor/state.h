/* Inside the monitor's process. */
#pragma once

#include "base/pump.h"
#include "runtime/monitor/audit/audit.h"
#include "runtime/monitor/monitor.h"
#include "runtime/state/follow.h"

struct monitor {
	/* Not locked. */
	struct container container;
	const struct monitor_actions *actions;
	/* Where notices come in. */
	struct watch listener;
	/* A pidfd of the present init, or -1 while the container hibernates or has ended. */
	struct watch init;
	/* A pidfd of the command that will say how the container ended, or -1. */
	struct watch attendant;
	/* A pidfd of the process that kills the container if this one dies. */
	struct watch guard;
	/* Whoever waits for the log to be complete, to remove or take over the container; or -1. */
	int waiter;
	struct timer time_limit, lifetime, idle, kill_again, audit_due;

	/* Why it was killed from here, or NULL. */
	const char *kill_reason;
	/* Whether its program has been let run. */
	bool begun;
	/* Whether there is no more to watch, and whether the container still lives on. */
	bool ended, released;
	/* -1 while it is not known. */
	int exit_status;

	/* These three own their descriptors, which the watches only borrow. */
	struct follower follower;
	struct egress_helper egress;
	struct audit audit;
	struct watch follower_watch, egress_watches[EGRESS_PROCESSES];
	struct watch audit_watches[AUDIT_DESCRIPTORS];

	struct output {
		struct pump pump;
		int fifo;
	} outputs[2];
};

/* Returns when the container has ended and the log is complete. */
void monitor_run(struct monitor *monitor);

/* Ends all of the container's processes, or its hibernation. */
void monitor_kill(struct monitor *monitor);

/* The handler of the timer `idle`. */
void monitor_check_idleness(void *context);

/* Takes over a listener of chmod_helper.h. */
int monitor_serve_chmod(int listener, struct error *err);
