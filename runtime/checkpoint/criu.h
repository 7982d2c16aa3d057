/* Runs CRIU for one request, and answers its notifications. */
#pragma once

#include "runtime/checkpoint/patience.h"
#include "runtime/checkpoint/rpc.pb-c.h"
#include "runtime/checkpoint/stage.h"
#include "runtime/linux/cgroup/cgroup.h"

int criu_locate(struct arena *arena, const char *choice, const char **program, struct error *err);

ProtobufCAllocator criu_allocator(struct arena *arena);

struct criu_call {
	struct arena *arena;
	const char *program;
	Criu__Request request;
	/* CRIU's standard output and error, and what a failure calls that file. */
	int log;
	const char *log_path;
	/* Unless NULL, CRIU runs in it, and so does whatever it restores. */
	const struct cgroup *cgroup;
	/* Unless it is empty, CRIU gets a mount namespace with this in it. */
	struct stage stage;
	/* See TAR_KEEPS_TRUSTED. */
	bool keeps_trusted_attributes;
	/* Whether it serves memory to a restore that somebody has yet to start. */
	bool awaits_peer;
	void *context;
	/* Unless NULL, called in the process that is about to become CRIU. */
	int (*prepare)(void *context, struct error *err);
	/* A failure stops CRIU. `pid` is the restored init's for some events, and otherwise 0. */
	int (*notified)(void *context, const char *event, pid_t pid, struct error *err);
	/* Unless NULL, called now and then while CRIU is silent. A failure stops CRIU. */
	int (*check)(void *context, struct error *err);
	/* Unless NULL, called in a guard (see base/guard.h) if the caller is killed. */
	void (*take_over)(void *context, struct criu_link *link);

	/* Results. */
	pid_t pid;
	int major_version;
	int minor_version;
};

/* For `check`: CRIU has failed and hangs, so that the cause is in its log. */
#define CRIU_IS_STUCK (-EDEADLK)

/*
 * Returns once CRIU has ended, or has been ended for making no progress. A failure gives the cause
 * from its log, with a code as from criu_log_cause().
 */
int criu_run(struct criu_call *call, struct error *err);

/* For whoever has removed the log since: takes its path off the end of such a failure. */
void criu_forget_log(struct error *err);
