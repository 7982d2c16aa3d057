/*
 * Where the images of hibernations and forks lie: always on a disk, or their memory would only have
 * moved. That is the profile's directory, or else the state root, or else /var/lib/runcage. All the
 * images in one such store together are held to the profile's limit, or a quarter of the disk.
 */
#pragma once

#include "runtime/state/container.h"

/* Chooses the folder for a container's image, which it does not make. Needs the profile. */
int image_store_locate(const struct container *container, const char **path, struct error *err);

/* Has the record's image count as this large until it is removed, or fails if there is no room. */
int image_store_claim(const struct container *container, uint64_t bytes, struct error *err);

/* Also when that cannot be told. */
bool folder_is_in_memory(int fd);
