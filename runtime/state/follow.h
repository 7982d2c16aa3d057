/*
 * Lets a monitor follow a container across hibernations, whoever pauses and resumes it.
 *
 * The monitor reaps its child, the first init, as ever, and hands the status to follower_begin().
 * Until `state` is FOLLOWED_ENDED, it then calls follower_advance() whenever `fd` is readable.
 * Neither call takes the lock or waits. A quick resume and pause may be seen as no change.
 */
#pragma once

#include "runtime/state/container.h"

enum followed_state {
	FOLLOWED_RUNNING,
	FOLLOWED_HIBERNATED,
	FOLLOWED_ENDED,
};

struct follower {
	enum followed_state state;
	/* While it runs, the present init, which is not the monitor's child. */
	struct process_identity init;
	/* Once it has ended, as a shell would give it. */
	int exit_status;
	/* To poll. Each advance replaces it, and it is -1 once the container has ended. */
	int fd;
	int dir;
};

// clang-format off
#define NO_FOLLOWER {.fd = -1, .dir = -1}
// clang-format on

void follower_close(struct follower *follower);

/* Makes no system call unless `exit_status` is that of SIGKILL, as it is after a dump. */
int follower_begin(struct follower *follower, const char *root, const char *id, int exit_status,
		   struct error *err);
int follower_advance(struct follower *follower, struct error *err);
