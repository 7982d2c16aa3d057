/* The root file system, which containerd describes and leaves to the shim to mount. */
#pragma once

#include "shim/message.h"

/* Mounts onto the bundle's `rootfs`. Changes the working directory, so it needs a worker. */
int rootfs_mount(struct arena *arena, const char *bundle, Wire__Mount *const *mounts, size_t count,
		 struct error *err);

/* Fine if nothing is mounted. */
int rootfs_unmount(struct arena *arena, const char *bundle, struct error *err);
