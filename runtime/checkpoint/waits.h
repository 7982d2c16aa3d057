/*
 * A dump takes each thread out of the system call that it waits in. CRIU starts most calls again,
 * but makes a few fail with EINTR, and a program that handles no signal does not expect that.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#define SYSTEM_CALL_ARGUMENTS 6

struct system_call {
	long number;
	unsigned long arguments[SYSTEM_CALL_ARGUMENTS];
};

/* Whether this is such a call, and can be started again. */
bool wait_would_fail(const struct system_call *call);

/* For a thread that the caller traces and has stopped: if it is in such a call, it starts again. */
void wait_make_restart(pid_t thread);
