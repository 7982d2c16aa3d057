/* Paths as text, and paths inside a hostile tree, where no link may lead out of the root. */
#pragma once

#include <linux/openat2.h>
#include <sys/types.h>

#include "base/arena.h"

/* Where programs are looked for when nobody has said. */
#define SYSTEM_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

/* Absolute, without ".", "..", or doubled or final slashes. Touches no file. */
char *path_clean(struct arena *arena, const char *path);
/* `path` itself if it is absolute, or else `path` under `base`. */
const char *path_absolute(struct arena *arena, const char *base, const char *path);
/* What follows the last slash. */
const char *path_last(const char *path);
/* Whether `path` is `parent` or lies beneath it. Both are clean. */
bool path_is_within(const char *path, const char *parent);
/* realpath(). NULL and errno on failure. */
const char *path_resolve(struct arena *arena, const char *path);
/* The text of a symbolic link. NULL and errno on failure. */
const char *path_read_link(struct arena *arena, int dir, const char *path);

/* The rest return a descriptor with O_CLOEXEC, or a negative errno. */

int open_resolving(int dir, const char *path, int flags, unsigned long long resolve);

/* Opens `path` as if `root` were "/". */
int open_in_root(int root, const char *path, int flags);

/* Reads nothing but a regular file: a FIFO would block, and opening a device can act. */
int open_regular_in_root(int root, const char *path);

/*
 * Like open_in_root() with O_PATH, but makes what is missing: folders on the way, also where a
 * dangling link points, and at the end a folder (S_IFDIR) or an empty file (S_IFREG).
 */
int make_in_root(int root, const char *path, mode_t type);
