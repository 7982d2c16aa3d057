/* Where hibernated containers lie: always on a disk, or their memory would only have moved. */
#pragma once

#include "runtime/lifecycle/container.h"

/* Chooses the folder for a container's image, which it does not make. */
int image_store_locate(const struct container *container, const char **path, struct error *err);

/* Also when that cannot be told. */
bool folder_is_in_memory(int fd);
