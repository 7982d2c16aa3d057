/*
 * A keeper is a process of its own session that does a job with CRIU, so that killing the command
 * does not stop the job half-way. It may then stay, with next to no memory, to hold descriptors
 * or to wait for a process.
 */
#pragma once

#include "runtime/checkpoint/surroundings.h"

struct keeper {
	/* Released before it stays. */
	struct arena *arena;
	void *context;
	/* Adds to `kept` the descriptors that are to stay open. All others are closed. */
	int (*job)(void *context, fd_array *kept, struct error *err);
	/* Unless NULL, follows a job that succeeded. */
	void (*stay)(void *context);
};

/* Returns the job's result. */
int keeper_run(const struct keeper *keeper, struct error *err);
