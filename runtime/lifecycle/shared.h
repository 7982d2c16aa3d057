/* What several of the lifecycle's files need, and no layer above it. */
#pragma once

#include "runtime/launch/launch.h"
#include "runtime/state/container.h"

/* The name of the cgroup of a config that gives no path. */
const char *container_cgroup_name(struct arena *arena, const char *root, const char *id);

uint64_t container_grantable_capabilities(const struct oci_config *config);

void container_warn_of_unenforced(const struct container *container);

/*
 * Needs a lock, and an init. Starts its monitor if the record asks for one that it has not had yet.
 * Whatever lets the workload run calls this first.
 */
int container_ensure_monitor(struct container *container, struct error *err);

/* A launch in this container, whose callbacks get the container as their context. */
struct launch container_launch(struct container *container, const struct plan *plan,
			       const struct launch_io *io);
