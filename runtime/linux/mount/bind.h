/* The part of a bind mount that takes the host's privileges, for the parent of a start to do. */
#pragma once

#include "runtime/plan/plan.h"

/* Returns the detached tree of `step`, idmapped if it asks for that, for the container's `init`. */
int mount_open_for_child(const struct filesystem_plan *plan, const struct mount_step *step,
			 pid_t init, struct error *err);

/* The user namespace of the latest idmapped mount. Starts zeroed. */
struct last_id_map {
	const struct mount_step *step;
	int user_namespace;
};

/* The same for one of many mounts, which share a user namespace while their mappings agree. */
int mount_open_in_series(const struct filesystem_plan *plan, const struct mount_step *step,
			 pid_t init, struct last_id_map *last, struct error *err);
void last_id_map_forget(struct last_id_map *last);
