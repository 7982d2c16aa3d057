/* Warms up one container as a pool's definition says, and keeps its image and its blueprint. */
#pragma once

#include "sandbox/pool/store.h"
#include "sandbox/session/clone.h"

#define POOL_IMAGE "image"
/* The disk that goes with it, if the session has one. */
#define POOL_DISK "disk"

struct pool_image {
	uint32_t version;
	/* Tells this image from the one that replaces it. */
	const char *generation;
	/* Of the boot, CRIU and the init. CRIU itself checks the libraries, at each restore. */
	const char *stamp;
	struct blueprint blueprint;
};

/* Needs the pool's lock. Fails if there is none, or it is known to be stale. */
int pool_image_read(const struct pool *pool, int store, const struct pool_definition *definition,
		    struct pool_image *image, struct error *err);

/* Needs the exclusive lock. Takes on the definition's working directory and PATH, for good. */
int pool_image_build(const struct pool *pool, int store, const struct pool_definition *definition,
		     struct error *err);
