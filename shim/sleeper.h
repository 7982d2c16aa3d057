/* What /proc says of an idle container: whether anything would miss it if it hibernated. */
#pragma once

#include "runtime/linux/cgroup/cgroup.h"

/*
 * 1 if one of its processes holds a socket that others can send to, since nothing would wake it
 * then: any of the network's, or a Unix socket with a name. Otherwise 0, or a negative errno.
 */
int sleeper_can_be_reached(struct arena *arena, const struct cgroup *cgroup, struct error *err);

/* Whether a signal would do nothing to this init of a PID namespace. In doubt, false. */
bool sleeper_ignores(pid_t init, int signal);
