/* The one way to start a process that outlives its caller and holds nothing of theirs. */
#pragma once

#include <stddef.h>

/*
 * Like fork(), and safe in a process with threads: returns 0 in the new process, more in the
 * caller, or a negative errno. The new one is an orphan in a new session, with default signals, an
 * empty event loop and `name`, unless NULL, as its title. It starts in the v2 cgroup `cgroup`,
 * unless that is -1 or refuses.
 */
int detach_fork(const char *name, int cgroup);

/* The same with one fork less, for a caller that is about to end: it stays the parent. */
int detach_fork_child(const char *name);

/*
 * Then lets go of the working directory, of warnings, and of all descriptors but `kept`, and so of
 * the caller's locks and pipes. The standard streams become /dev/null. Returns a negative errno.
 */
int detach_let_go(const int *kept, size_t count);
