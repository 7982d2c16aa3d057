/* A file system in a sparse file: the one hard bound on a folder that every host can give. */
#pragma once

#include <stdint.h>

#include "base/arena.h"

/* With a little more room than `size`. One that `lasts` has a journal, for a power cut. */
int ext4_make(struct arena *arena, const char *file, uint64_t size, bool lasts, struct error *err);

/* Returns it as a tree that is attached nowhere. The file is locked for as long as it is mounted.
 */
int ext4_mount(struct arena *arena, const char *file, bool lasts, struct error *err);

/* In any mount namespace. */
bool ext4_is_mounted(const char *file);

/* `mounted` is where `file` is mounted, or NULL if it is not. */
int ext4_copy(struct arena *arena, const char *file, const char *mounted, const char *to,
	      struct error *err);
