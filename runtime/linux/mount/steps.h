/* The steps that rootfs.c takes, each in a file of its own. */
#pragma once

#include "runtime/linux/mount/calls.h"
#include "runtime/linux/mount/rootfs.h"

/* Makes the plan's mount `index`. */
int mount_apply(struct rootfs *rootfs, size_t index, struct error *err);

/* Where `name` is in `dir`, or with "" where `dir` is. Follows no link. Fails with an errno. */
int place_of(int dir, const char *name, struct place *place);

/* Comes before a file system of this type is made. */
int mount_await_network(const struct rootfs *rootfs, const char *type, struct error *err);

/* Opens or makes the mount point of `step`, a folder or a file by `type`. */
int mount_open_target(const struct rootfs *rootfs, const struct mount_step *step, mode_t type,
		      struct error *err);

/* Attaches `tree` to `target`, with the attributes and the propagation of `step`. */
int mount_finish(const struct mount_step *step, int tree, int target, struct error *err);

/* Under a hardened profile, clones every source while none can hold the container's own mounts. */
int bind_clone_sources(struct rootfs *rootfs, struct error *err);
int bind_mount(struct rootfs *rootfs, size_t index, struct error *err);
int cgroup_mount(struct rootfs *rootfs, const struct mount_step *step, struct error *err);

/* The writable folders: their tmpfs if the plan has any, each of them, and SCRATCH_HOLDER. */
int scratch_make(struct rootfs *rootfs, struct error *err);
int scratch_mount(struct rootfs *rootfs, size_t index, struct error *err);
int scratch_show_holder(struct rootfs *rootfs, struct error *err);

/* Copies what the folder `from` holds into the empty folder `to`. Follows no link. */
int copy_up(int from, int to, struct error *err);

/* With a `name` of "", whether `folder` is. */
bool is_mount_point(int folder, const char *name);
int devices_make(struct rootfs *rootfs, struct error *err);

int paths_make_readonly(struct rootfs *rootfs, const string_list *paths, struct error *err);
int paths_mask(struct rootfs *rootfs, const string_list *paths, struct error *err);

/* Changes the root without pivot_root(), and takes what it can of the host's mounts away. */
int move_over_old_root(const struct rootfs *rootfs, struct error *err);
