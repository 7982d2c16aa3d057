/*
 * A task's name in runcage's state root, which the command line shares. That is its id, but
 * containerd's ids are unique only in a namespace, so if the id is taken it is ID.NAMESPACE.
 */
#pragma once

#include <sys/types.h>

#include "shim/message.h"

const char *store_second_name(struct arena *arena, const char *id);

/* Notes in the bundle the name that is about to be tried, for store_remove(). */
int store_note_name(struct arena *arena, const char *bundle, const char *name, struct error *err);

/* False once store_remove() has done its work. */
bool store_has_name(struct arena *arena, const char *bundle);

/*
 * Removes all there is of the task with this bundle: the container, and its root's mounts. Returns
 * the pid that the container had last, or 0.
 */
pid_t store_remove(struct arena *arena, const char *bundle, struct error *err);

/* Mounts onto the bundle's `rootfs`. Changes the working directory, so it needs a worker. */
int rootfs_mount(struct arena *arena, const char *bundle, Wire__Mount *const *mounts, size_t count,
		 struct error *err);

/* The options of a root that is one overlay; otherwise none. */
string_list rootfs_overlay_options(Wire__Mount *const *mounts, size_t count);

/* Fine if nothing is mounted. */
int rootfs_unmount(struct arena *arena, const char *bundle, struct error *err);
