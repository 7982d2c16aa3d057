/* Removes a tree that a workload has made: of any depth, with any modes, and with other owners. */
#pragma once

#include "base/error.h"

/* `path` is absolute. It follows no link, enters no other mount, and takes a missing tree. */
int remove_all(const char *path, struct error *err);
