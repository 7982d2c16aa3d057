/* Whatever may be slow runs in a forked worker, so that the shim itself always answers. */
#pragma once

#include "base/loop.h"
#include "shim/streams.h"

/* All that a worker hands back. Its children become the shim's when it exits. */
struct outcome {
	/* Its code is 0 after a success. */
	struct error error;
	/* Of a launch. Whoever gets the outcome takes what it needs; the rest is closed. */
	pid_t pid;
	struct handles handles;
	/* Of a container's launch. */
	bool has_second_name;
	bool shares_pids;
	uint64_t idle_ms;
	/* Of an idle pause. */
	bool has_hibernated;
	bool ignores_termination;
};

struct task_worker {
	/* Runs in the worker, which has no descriptor of the shim's but `kept`. */
	int (*work)(void *context, struct arena *arena, struct outcome *outcome, struct error *err);
	/* Runs in the shim, at once if no worker can be forked. It may free the worker. */
	void (*done)(void *context, struct outcome *outcome);
	void *context;
	int kept;
	/* Whether the outcome has handles. */
	bool launches;
	pid_t pid;
	struct watch report;
	LIST_ENTRY(task_worker) entry;
};

/* Lifts the shim's limit on descriptors. Workers, and so containers, get the old one. */
void workers_prepare(void);

void task_worker_start(struct task_worker *worker);

/*
 * To call for every reaped child before anything else. A worker reports before it exits, so after
 * this the shim knows of any process that it has inherited.
 */
void workers_catch_up(pid_t reaped);
