/*
 * Sees every change in a root file system that is the container's alone, with one fanotify mark.
 * An image has too many folders to walk at each start and to watch one by one.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct root_watch {
	/* To poll; -1 when closed. */
	int fanotify;
	int top;
};

// clang-format off
#define NO_ROOT_WATCH {-1, -1}
// clang-format on

/* False without root, and for a file system that cannot find a folder by its handle. */
bool root_watch_open(struct root_watch *watch, int top);
void root_watch_close(struct root_watch *watch);

/*
 * `folder` is "" or "/a/b", as the mount namespace calls it by now, or NULL for changes that were
 * missed. `name` is "" for the folder itself. The events have inotify's numbers.
 */
typedef void root_change_function(void *context, const char *folder, const char *name,
				  uint32_t events);

/* Takes a bounded number of changes, and returns whether there may be more. */
bool root_watch_advance(struct root_watch *watch, root_change_function *take, void *context);
