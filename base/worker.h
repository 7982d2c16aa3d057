/* A forked child that does one job for its parent, talks to it over a socket, and dies with it. */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "base/socket.h"

struct job {
	/* Runs in the worker, with no signal blocked and an empty event loop. */
	void (*work)(void *context, int parent);
	void *context;
	/* The descriptors that stay open besides the standard streams. Any may be -1. */
	struct fd_list kept;
};

struct worker {
	pid_t pid;
	/* A SOCK_SEQPACKET socket to it. */
	int socket;
};
// clang-format off
#define NO_WORKER {.socket = -1}
// clang-format on

/*
 * Safe in a process with threads. The worker dies with the thread that started it, unless it
 * changes its ids: that undoes PR_SET_PDEATHSIG.
 */
int worker_start(const struct job *job, struct worker *worker, struct error *err);
/* Kills and reaps it. Not for a process that reaps all of its children in one place. */
void worker_dismiss(struct worker *worker);
#define auto_worker __attribute__((cleanup(worker_dismiss)))
