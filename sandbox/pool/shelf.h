/* Looks at a shelf of members in a time that does not grow with their number. */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "base/text.h"

/* How many folders it has, sound members or not. One that does not exist has none. */
int shelf_count(const char *shelf, uint32_t *count, struct error *err);

/*
 * Up to `most` ids, from `*position` on, which starts at 0 and is moved past them. None at the end
 * of the shelf. A position can be kept for another process.
 */
string_list shelf_read(struct arena *arena, const char *shelf, int64_t *position, size_t most);
