/*
 * CRIU restores from inside the container's cgroup, so a container that was close to a limit leaves
 * it no room. Such a limit is raised for as long as CRIU is there.
 */
#pragma once

#include "runtime/checkpoint/manifest.h"
#include "runtime/linux/cgroup/cgroup.h"

/* Notes in the manifest what the container uses. */
void headroom_measure(struct arena *arena, const struct cgroup *cgroup, struct manifest *manifest);

struct headroom {
	const struct cgroup *cgroup;
	/* The true limits, of those that were raised. */
	struct oci_resources tasks;
	struct oci_resources memory;
};

int headroom_give(const struct cgroup *cgroup, const struct oci_resources *limits,
		  const struct manifest *manifest, struct headroom *headroom, struct error *err);

/* That on tasks goes before the workload runs; that on memory only once CRIU's own is free. */
int headroom_take_tasks(struct headroom *headroom, struct error *err);
int headroom_take_all(struct headroom *headroom, struct error *err);
