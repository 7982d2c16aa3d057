/* Runs CRIU for one request, and answers its notifications. */
#pragma once

#include "runtime/checkpoint/rpc.pb-c.h"
#include "runtime/checkpoint/understudy.h"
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
	void *context;
	/* Unless NULL, called in the process that is about to become CRIU. */
	int (*prepare)(void *context, struct error *err);
	/* A failure stops CRIU. `pid` is the restored init's for some events, and otherwise 0. */
	int (*notified)(void *context, const char *event, pid_t pid, struct error *err);
	/* Unless NULL, asked while CRIU is silent. A yes twice in a row kills CRIU. */
	bool (*is_stuck)(void *context);
	/* Unless NULL, called in a copy of the caller if that is killed: see understudy.h. */
	void (*take_over)(void *context, struct criu_link *link);

	/* Results. */
	pid_t pid;
	int major_version;
	int minor_version;
};

/* Returns once CRIU has ended. A failure gives the cause from its log. */
int criu_run(struct criu_call *call, struct error *err);

/* For whoever has removed the log since: takes its path off the end of such a failure. */
void criu_forget_log(struct error *err);
