/* What /proc says of an idle container: whether anything would miss it if it hibernated. */
#pragma once

#include "runtime/linux/cgroup/cgroup.h"

/*
 * Nothing would wake it for these: work that only waits for a CPU or a disk, and a socket that
 * others can send to, which is any of the network's or a Unix socket with a name. Returns 1 if it
 * has one of them, 0 if not, or a negative errno.
 */
int sleeper_must_stay_awake(struct arena *arena, const struct cgroup *cgroup, struct error *err);

/* Whether a signal would do nothing to this init of a PID namespace. In doubt, false. */
bool sleeper_ignores(pid_t init, int signal);
