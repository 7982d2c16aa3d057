/*
 * CRIU restores from inside the container's cgroup, so a container that was close to a limit leaves
 * it no room. Such a limit is raised for as long as CRIU is there.
 */
#pragma once

#include "runtime/checkpoint/restore.h"

struct headroom {
	const struct cgroup *cgroup;
	/* The true limits, of those that were raised. */
	struct oci_resources tasks;
	struct oci_resources memory;
};

int headroom_give(const struct restore *restore, struct headroom *headroom, struct error *err);

/* That on tasks goes before the workload runs; that on memory only once CRIU's own is free. */
int headroom_take_tasks(struct headroom *headroom, struct error *err);
int headroom_take_all(struct headroom *headroom, struct error *err);
