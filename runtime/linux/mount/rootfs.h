/*
 * Builds a container's file tree and moves into it. The image is hostile and may change at any
 * moment, so every path in it is resolved inside `root`, and only descriptors are acted on.
 */
#pragma once

#include "runtime/linux/cgroup/cgroup.h"
#include "runtime/plan/plan.h"

/* Where the tmpfs of the writable folders is also mounted whole, or CRIU could not dump it. */
#define SCRATCH_HOLDER "/dev/.runcage-scratch"

/* What the process that builds the tree needs from its parent. */
struct rootfs_services {
	void *context;
	/* Returns once this process is in the container's network namespace. */
	int (*enter_network)(void *context, struct error *err);
	/* Returns once this process is in the container's cgroup and cgroup namespace. */
	int (*enter_cgroup)(void *context, struct error *err);
	/* Returns mount_open_for_child() or foreign_mount() of the plan's mount `index`. */
	int (*open_source)(void *context, size_t index, struct error *err);
};

/* Tells a file from the same one seen through another mount. */
struct place {
	uint64_t mount;
	uint64_t inode;
};

struct rootfs {
	struct arena *arena;
	const struct filesystem_plan *plan;
	const struct cgroup *cgroup;
	struct rootfs_services services;
	/* Whether device nodes have to be bound from the host. */
	bool in_user_namespace;
	/* Whether it has its new cgroup namespace without enter_cgroup(). */
	bool in_cgroup_namespace;
	/* The image's folder, the mount on top of it, and the tmpfs of the writable folders. */
	int folder;
	int root;
	int scratch;
	/* Where `root` is. */
	struct place top;
	/* The trees of the bind mounts, by index, if they were cloned ahead. */
	int *sources;
	/* Trees that stay writable until everything in them is made. */
	ARRAY(int) readonly_later;
	/* The limit on descriptors, while it is lifted for those trees; otherwise zero. */
	struct rlimit usual_limit;
};

/* Cuts propagation to the host, and opens the image while the caller's own ids still hold. */
int rootfs_open(struct rootfs *rootfs, struct error *err);

/* Makes the root a mount, then the config's mounts and devices. */
int rootfs_populate(struct rootfs *rootfs, struct error *err);

/* Applies the read-only and masked paths, and the read-only root. */
int rootfs_restrict(struct rootfs *rootfs, const struct oci_linux *os, struct error *err);

/* Makes it the process's root, with nothing of the host's left in reach. */
int rootfs_enter(struct rootfs *rootfs, struct error *err);

/* For a container with no mount namespace: what is at `path` now, and removing what covers that. */
int rootfs_mount_id(const char *path, uint64_t *id);
int rootfs_uncover(const char *path, uint64_t id, struct error *err);

/*
 * The part of a bind mount that takes the host's privileges, for the parent of a start to do.
 * Returns the detached tree of `step`, idmapped if it asks for that, for the container's `init`.
 */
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
