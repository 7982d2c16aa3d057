/*
 * Sees, from outside a container, the system calls that runcage's allowlist denies in it. There are
 * two ways. A listener costs nothing and needs no privilege, but CRIU cannot restore it. A
 * tracepoint leaves the container as it is, but needs the host's root, and slows every call on the
 * host a little.
 */
#pragma once

#include <sys/types.h>

#include "runtime/linux/bpf_trace.h"
#include "runtime/linux/seccomp/filter.h"
#include "runtime/plan/plan.h"

/* Starts as NO_DENIAL_WATCH. Set `fd` to the listener of an allowlist with `reports_denials`. */
struct denial_watch {
	/* Readable while denial_watch_next() has something; -1 once nothing more can come. */
	int fd;
	/* The rest is the tracepoint's. What it loses is any EPERM, whoever refused the call. */
	struct bpf_trace trace;
	struct syscall_filter filter;
};

// clang-format off
#define NO_DENIAL_WATCH {.fd = -1, .trace = NO_BPF_TRACE}
// clang-format on

void denial_watch_close(struct denial_watch *watch);

/*
 * Traces the PID namespace of `init`, so open it again after a restore. `plan` tells the
 * filter's refusals from the kernel's own. Reading it afterwards needs no privilege.
 */
int denial_watch_open(struct arena *arena, pid_t init, const struct plan *plan,
		      struct denial_watch *watch, struct error *err);

/* The name of the next denied call, such as "mount", or NULL. Never blocks. */
const char *denial_watch_next(struct denial_watch *watch);

/* For judging a call that has failed. A filter that was never built denies nothing. */
int allowlist_of_plan(struct arena *arena, const struct plan *plan, struct syscall_filter *filter,
		      struct error *err);
bool allowlist_denies(const struct syscall_filter *filter, int number, const uint64_t arguments[6]);
