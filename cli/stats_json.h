/* A cgroup's statistics in the JSON that `runc events` prints. */
#pragma once

#include "runtime/linux/cgroup/stats.h"

/* Adds the members to `data`. What was not measured is left out. */
void stats_to_json(struct arena *arena, const struct cgroup_stats *stats, struct json *data);
