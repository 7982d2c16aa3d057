/* Where a write lands, and what a profile has to allow for it. */
#pragma once

#include <string.h>

#include "base/json.h"
#include "runtime/monitor/audit/writable.h"

struct write_place {
	/* The folder that has to be writable, without links if it still exists. */
	const char *folder;
	/* The mount that holds it. */
	const char *mount;
};

/* `path` is absolute. A change `of_attributes` to a folder takes no write to its parent. */
struct write_place write_place_find(struct arena *arena, const struct writable_space *space,
				    const char *path, bool of_attributes);

/* Python goes on without its cache, so no folder has to be writable for that. */
static inline bool write_is_dispensable(const char *path)
{
	return strstr(path, "/__pycache__");
}

/* Adds `mount`, and on the root `folder`, `needs` and `owner`. What is newer than `start` is not
 * the image's. */
void write_place_describe(struct arena *arena, const struct writable_space *space,
			  const struct write_place *place, const struct timespec *start,
			  struct json *line);
