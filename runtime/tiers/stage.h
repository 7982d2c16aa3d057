/*
 * A stage is a tmpfs in a container's mount namespace, with all that a tier's kernel is given. Each
 * part is mounted there from a descriptor, so no link in the image can mislead that kernel.
 */
#pragma once

#include "runtime/launch/child.h"

/* In the parent: adds a copy of the mounts at `source`, or its errno, to the child's `tier_files`.
 */
int stage_take_along(struct child *child, int source);

/* Mounts a new file system on the folder `path` beneath `dir`, and returns it. */
int stage_mount_new(int dir, const char *path, const char *type, const char *parameters,
		    struct error *err);

/* These return 0 or a negative errno. They make `path`, which is relative to the stage. */
int stage_attach(int stage, int tree, const char *path);
int stage_show(int stage, int source, const char *path);

/*
 * Shows what is at `destination` in the finished `root` at `path`, and describes it as a bind mount
 * with no source yet. -ENOENT if a later mount hides it, or the image has no place for it.
 */
int stage_show_mount(struct arena *arena, int stage, int root, const char *destination,
		     const char *path, struct oci_mount *mount);

/*
 * An engine that joins the mount namespace, as `podman cp` does, gets the mount on top of its root,
 * and takes that for the container's. So this puts `root` there; a container with a door is no
 * engine's, and needs none. The init's own root stays the one beneath, and runcage finds that
 * through /proc.
 */
int stage_cover(int root, struct error *err);
/* A process cannot make a user namespace beneath a cover. This takes it to a copy without one. */
int stage_uncover(struct error *err);
