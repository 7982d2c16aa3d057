/* The overlay that shows a disk's files on top of its image's. */
#pragma once

#include "sandbox/image/image.h"

/* In a disk's folder: where its file system is, and where the overlay is. */
#define SPACE_NAME "space"
#define ROOT_NAME "runcage-root"
/* In the space: all that differs from the image. */
#define UPPER_NAME "upper"

/* Makes those of its folders in the space that are missing. */
int overlay_make_folders(int space);

/*
 * For root: mounts it, with the ids of the files moved to those of the config's user namespace. An
 * index is only for a space whose copies keep their inode numbers.
 */
int overlay_mount(struct arena *arena, const char *disk, const struct image *image,
		  const struct oci_linux *os, bool has_index, struct error *err);

/* An ordinary user can mount it only in a user namespace: this is the entry for its config. */
int overlay_describe(struct arena *arena, const char *disk, const struct image *image,
		     struct oci_mount *mount, struct error *err);
