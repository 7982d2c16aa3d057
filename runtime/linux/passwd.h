/* Looks up users in a container's passwd file, never through the host's name services. */
#pragma once

#include <stdint.h>

#include "base/arena.h"

/* The home folder of `uid` in the file at `path` inside `root`; "/" if there is none. */
const char *passwd_home(struct arena *arena, int root, const char *path, uint32_t uid);
