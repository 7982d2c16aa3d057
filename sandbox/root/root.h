/*
 * The sandbox's root: a small tree of mount points, links and files of /etc, onto which the
 * programs of the host or of --rootfs are mounted. It is read-only, and is shared through a cache
 * in the state root by all the sandboxes that would make the same one.
 */
#pragma once

#include "base/cleanup.h"
#include "spec/config.h"

/* By custom "nonroot" in images, and no account on hosts. */
#define SANDBOX_UID 65532
#define SANDBOX_USER "sandbox"
#define SANDBOX_HOME "/home/sandbox"
#define SANDBOX_WORKSPACE "/workspace"
#define INIT_NAME "runcage-init"
#define SANDBOX_INIT "/.runcage-init"

struct mount_point {
	/* Clean and absolute. */
	const char *path;
	bool is_file;
	/* Whether it is a --mount, which may lie behind a link of the root, as /lib/x does. */
	bool follows_links;
	/* Whether it starts as a copy of the folder that the root has there. */
	bool copies_up;
};
typedef ARRAY(struct mount_point) mount_point_list;

struct sandbox_root {
	const char *path;
	/* What to mount read-only: each key is a path in the sandbox, its value one on the host. */
	string_map binds;
	/* Keeps the tree in the cache; hold it until a container's record names the tree. */
	int lock;
};

/* `rootfs` is NULL for the host's programs, and `account` without --account. */
int sandbox_root_open(struct arena *arena, const char *state_root, const char *rootfs,
		      const char *account, const mount_point_list *points,
		      struct sandbox_root *root, struct error *err);
