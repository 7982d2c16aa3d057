/* What creating a cgroup shares with `exec`: the way in. */
#pragma once

#include "runtime/linux/cgroup/cgroup.h"

/* Adds the descriptor through which cgroup_enter() joins the v1 cgroup at `path`. */
int cgroup_open_tasks(const char *path, struct fd_list *tasks, struct error *err);
