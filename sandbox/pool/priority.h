/*
 * Has a refill yield the processor. CRIU works in the member's cgroup, where a process's own
 * priority counts for nothing against other cgroups, and would be inherited. So it is the cgroup
 * that gets a smaller share, until the member is frozen.
 */
#pragma once

#include "sandbox/session/clone.h"

/* The same, unless its config shows no sign that the host can weigh cgroups, or has its own way. */
struct blueprint priority_lower(struct arena *arena, const struct blueprint *blueprint);

/* For a member made from the result of that: undoes it, in the cgroup and in all that is stored. */
int priority_restore(struct session *member, const struct blueprint *original, struct error *err);
