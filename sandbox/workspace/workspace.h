/*
 * Trees of files, such as a sandbox's working folder, for both the guest and the host. A tree may
 * be hostile and changing: no link in it is followed, no other mount is entered, and work is
 * bounded.
 */
#pragma once

#include <stdint.h>
#include <sys/stat.h>

#include "base/arena.h"

#define MAX_ENTRIES 50000
#define MAX_DEPTH 32
#define MAX_PATH_BYTES 1024

/* Whether it is UTF-8 without control characters. */
bool name_is_plain(const char *name);
/* Whether it is relative, and has no "..". */
bool name_stays_inside(const char *name);

/* statx() that follows no link. An empty `name` is `folder` itself. */
int examine_at(int folder, const char *name, struct statx *about);
/* Tells mounts apart. The device does not: on an overlay, a file may have its layer's. */
uint64_t mount_of(const struct statx *about);

/* Like openat() from `top`, but -ELOOP at any link and -EXDEV at another mount. */
int open_beneath(int top, const char *path, int flags);
/* The folder that holds `path`, with O_PATH. What is missing on the way may be made. */
int open_parent(int top, const char *path, bool make);

enum entry_kind {
	ENTRY_FILE,
	ENTRY_FOLDER,
	/* The rest never leave a sandbox, and their names say why. */
	ENTRY_LINK,
	ENTRY_SPECIAL,
	ENTRY_ODD_NAME,
	ENTRY_UNREADABLE,
	ENTRY_TOO_LARGE,
	ENTRY_TOO_DEEP,
	ENTRY_TOO_MANY,
	ENTRY_KINDS,
};
extern const char *const entry_kind_names[ENTRY_KINDS];

struct tree_entry {
	const char *path;
	enum entry_kind kind;
	bool is_executable;
	bool has_other_names;
	/* Whether it is larger than the space that it takes. */
	bool is_sparse;
	uint64_t size;
	/* In nanoseconds since 1970: mtime and ctime. */
	int64_t modified, touched;
};
typedef ARRAY(struct tree_entry) entry_list;

static inline int64_t nanoseconds(struct timespec time)
{
	return (int64_t)((uint64_t)time.tv_sec * 1000000000 + time.tv_nsec);
}

struct listing {
	struct arena *arena;
	/* Unless NULL, told of each folder before that is read. */
	void (*entering)(const char *path);
	/* How much of MAX_DEPTH the way to the first path has used up. */
	int depth;
	/* Unless 0, in place of MAX_ENTRIES. */
	size_t most;
	/* Sorted by path. A folder is there only if it is empty. */
	entry_list entries;
	/* With all the folders. */
	size_t seen;
};

/* Adds `path` ("." for everything) and what is beneath it. Fails only for `path` itself. */
int workspace_list(int top, const char *path, struct listing *listing);

/* Writes a file under a draft's name, so that a failure leaves what had the name before. */
struct draft {
	int file, folder;
	char name[32];
};
// clang-format off
#define NO_DRAFT {.file = -1, .folder = -1}
// clang-format on

/* Makes the folders on the way to `path`. */
int draft_open(int top, const char *path, bool is_executable, struct draft *draft);
/* Takes the permissions of a regular file that it is to replace, and the owner if that is allowed.
 */
int draft_inherit(struct draft *draft, const char *path);
/* Gives it the last part of `path` as its name, and closes it. */
int draft_commit(struct draft *draft, const char *path);
void draft_discard(struct draft *draft);
bool is_draft(const char *path);

int make_folder_beneath(int top, const char *path);
