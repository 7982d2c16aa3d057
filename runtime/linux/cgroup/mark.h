/*
 * Whose a cgroup is. A stopped container keeps its path, and another may be given the same one:
 * the mark, an extended attribute, keeps `kill` and `delete` of the first away from the second.
 */
#pragma once

#include "runtime/linux/cgroup/cgroup.h"

void cgroup_set_mark(const struct cgroup *cgroup);

/* False only if another container has marked it. */
bool cgroup_is_ours(const struct cgroup *cgroup);

/* The directory that bears the mark and stands for the others; NULL if there is none at all. */
const struct cgroup_directory *cgroup_main_directory(const struct cgroup *cgroup);
