/* The programs that are installed with runcage, for its own use. */
#pragma once

#include "base/arena.h"

/* Looks beside this program, as in a build tree, and then where an installation has it. */
int companion_find(struct arena *arena, const char *name, const char **path, struct error *err);
