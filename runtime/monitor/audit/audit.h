/* A container's audit: all that is watched, and what the log says of it. */
#pragma once

#include "base/worker.h"
#include "runtime/monitor/audit/denials.h"
#include "runtime/monitor/audit/dry_run.h"
#include "runtime/monitor/audit/files.h"
#include "runtime/monitor/audit/refusals.h"
#include "runtime/monitor/egress/helper.h"
#include "runtime/tiers/activity.h"

#define AUDIT_DESCRIPTORS 10

/* The limits that can be seen from here. */
enum watched_limit {
	WATCHED_MEMORY,
	WATCHED_PIDS,
	WATCHED_DISK,
	WATCHED_FILE_SIZE,
	WATCHED_LIMITS,
};

struct audit {
	const struct container *container;
	/* To name the relay's addresses. */
	struct egress_helper *egress;
	struct audit_log log;
	/* Root has the tracer's rings: two, so that a flood of one cannot crowd out the other. */
	struct bpf_trace executions, destinations;
	struct error tracer_failure;
	/* An ordinary user has an epoll set of seccomp listeners. */
	int listeners;
	/* A tier with a kernel of its own has runcage-audit, which reads that kernel's reports. */
	struct worker reader;
	/* Unless NULL, why the audit cannot go on, so that the container has to end. */
	const char *failure;

	/* These four belong to one init, and are made again after a restore. */
	struct writable_space space;
	struct file_watch files;
	struct denial_watch denials;
	struct refusal_watch refusals;
	struct dry_run dry_run;

	/* How much of each counter is in the log already. */
	uint64_t lost[AUDIT_BUDGETS];
	uint64_t limit_hits[WATCHED_LIMITS];
	bool limit_logged[WATCHED_LIMITS];
	int64_t check_at;
};

/* Without an audit log in the profile, this and all the rest do nothing. */
int audit_open(struct audit *audit, const struct container *container, struct egress_helper *egress,
	       struct error *err);

/* When the processes are gone, for good or to disk: logs all that is left. */
void audit_conclude(struct audit *audit);
/* When they are on disk: lets go of their mounts, and so of the memory. */
void audit_detach(struct audit *audit);
/* When they have been restored, and have not run yet. */
int audit_reattach(struct audit *audit, pid_t init, struct error *err);

/* Returns when audit_advance() is next due, whatever the descriptors say. */
int64_t audit_list_descriptors(const struct audit *audit, int fds[AUDIT_DESCRIPTORS]);

/* Logs a bounded part of what has happened. */
void audit_advance(struct audit *audit);
/* Logs what has happened, so that the caller's own line comes after it. */
void audit_catch_up(struct audit *audit);

/* A process of an `exec` is about to run. Only the tracer sees that for itself. */
void audit_expect(struct audit *audit, const string_list *arguments);
/* Takes that process's listener over. Its first execution, which is runcage's, is not logged. */
int audit_listen(struct audit *audit, int listener, struct error *err);

void audit_start(struct audit *audit);
/* For a limit that somebody else has seen. */
void audit_limit(struct audit *audit, const char *name);
/* `status` is as a shell would give it, or -1. `reason` may be NULL. */
void audit_exit(struct audit_log *log, int status, const char *reason);

/* The rest is for tracer.c, listeners.c and reported.c: three ways to see what the processes do. */

struct execution {
	/* The last part of the program's path, which argv[0] need not be. NULL if it is not known.
	 */
	const char *name;
	/* Empty if they could not be read. */
	string_list arguments;
	bool truncated;
};

void audit_execution(struct audit_log *log, const struct execution *execution);
void audit_destination(struct audit *audit, struct ip_address address, uint16_t port,
		       bool datagram);

/* For a thread. It leaves a failure in `tracer_failure`. */
void *tracer_open(void *context);
/* Each logs a bounded number of events. The first returns whether there may be more. */
bool tracer_advance(struct audit *audit);
void listeners_advance(struct audit *audit);

int reported_open(struct audit *audit, struct error *err);
bool reported_advance(struct audit *audit);
/* Waits until all is logged that the kernel has reported so far. */
void reported_catch_up(struct audit *audit);
