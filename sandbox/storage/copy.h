/* Copies a file or a tree that stands still, with its holes, owners, links and attributes. */
#pragma once

#include "base/arena.h"

/* `to` is the copy's own name. It shares its blocks with `from` where the file system can. */
int copy_whole(struct arena *arena, const char *from, const char *to, struct error *err);
