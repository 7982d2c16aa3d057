/*
 * Warm images: dumps from which later containers with the same key are restored. They lie among the
 * images of hibernations and share their limit, but are only a cache, and go first.
 */
#pragma once

#include "runtime/state/container.h"

/* Returns the image's folder, which stays while that is open, and sets `path`. Or -ENOENT. */
int warm_store_find(struct arena *arena, const char *root, const struct profile *profile,
		    const char *key, const char **path);

/* For one that could not be restored. */
void warm_store_drop(int image);

/*
 * Needs the exclusive lock and the config. Does nothing if the key has an image, or is about to.
 * The image is stale once `witness` no longer exists.
 */
int warm_store_save(struct container *container, const char *key, const char *witness,
		    struct error *err);

/* Removes what is stale, and the least used until `wanted` bytes are free. Returns those freed. */
uint64_t warm_store_sweep(int store, uint64_t wanted);
