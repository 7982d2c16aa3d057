/* The image's layers beneath an overlay mount. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"

/* The values of three options, each NULL if absent. The maps come with a user namespace. */
struct layers {
	const char *paths;
	const char *uid_map;
	const char *gid_map;
	/* The mounts that layers_prepare() has made, in the working directory. */
	string_list mapped;
};

/* False if the option is none of those. */
bool layers_take_option(struct layers *layers, const char *option);

/*
 * Writes the option `lowerdir`, which may be relative to a new working directory. Id-mapped layers
 * are mounted in a tmpfs on `rootfs`, for the overlay to cover, so that it goes with the root.
 */
int layers_prepare(struct arena *arena, struct layers *layers, const char *rootfs,
		   struct buffer *option, struct error *err);

/* Unmounts the id-mapped layers. An overlay keeps copies of its own. */
void layers_release(struct layers *layers);
