/* Freezes a container at a point from which CRIU can take it, and from which it goes on unharmed.
 */
#pragma once

#include "runtime/linux/cgroup/cgroup.h"

/* Also takes one that is frozen. After a failure, it may be frozen or not. */
int standstill_reach(struct arena *arena, const struct cgroup *cgroup, struct error *err);
