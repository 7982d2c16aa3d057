/* A cgroup's statistics in containerd's two formats. What cannot be measured is zero there. */
#pragma once

#include "runtime/linux/cgroup/cgroup.h"
#include "shim/message.h"

Wire__Any *metrics_read(struct arena *arena, const struct cgroup *cgroup);
