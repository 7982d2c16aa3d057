/* Whose the files of a --mount are, inside. */
#pragma once

#include <sys/stat.h>

#include "runtime/lifecycle/lifecycle.h"

/* The config of `create` has its user and its ids already. */
void mount_map_owner(struct arena *arena, const struct create_request *create,
		     const struct stat *source, bool writable, struct oci_mount *mount);
