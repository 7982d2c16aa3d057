/* The image's layers beneath an overlay mount. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"

/* The values of three options, each NULL if absent. The maps come with a user namespace. */
struct layers {
	const char *paths;
	const char *uid_map;
	const char *gid_map;
};

/* False if the option is none of those. */
bool layers_take_option(struct layers *layers, const char *option);

/*
 * Writes the option `lowerdir`, which may be relative to a new working directory. Id-mapped layers
 * are mounted on `rootfs`, for the overlay to cover, so that they go when the root is unmounted.
 */
int layers_prepare(struct arena *arena, const struct layers *layers, const char *rootfs,
		   struct buffer *option, struct error *err);
