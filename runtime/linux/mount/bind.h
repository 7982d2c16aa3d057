/* The part of a bind mount that takes the host's privileges, for the parent of a start to do. */
#pragma once

#include "runtime/plan/plan.h"

/* Returns the detached tree of `step`, idmapped if it asks for that, for the container's `init`. */
int mount_open_for_child(const struct filesystem_plan *plan, const struct mount_step *step,
			 pid_t init, struct error *err);
