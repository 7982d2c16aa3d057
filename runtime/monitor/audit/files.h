/*
 * Logs the changes in a container's writable space, with an inotify watch on every folder. When
 * the watches cannot keep up, it looks for what has changed by walking the folders.
 */
#pragma once

#include <limits.h>

#include "runtime/monitor/audit/log.h"
#include "runtime/monitor/audit/root_watch.h"
#include "runtime/monitor/audit/writable.h"
#include "runtime/plan/tier.h"

struct file_watch {
	/* To poll; -1 when closed. */
	int inotify;
	struct audit_log *log;
	const struct writable_space *space;
	const struct tier *tier;
	/* Unless NULL, it is told of each change as well. */
	void (*observer)(void *context, const char *mount, const char *path, bool of_attributes);
	void *context;
	/* Where it is open, it stands in for the watches on that mount. */
	struct root_watch root;
	/* A tsearch() tree of the watched folders. */
	void *watched;
	size_t watched_count;
	/* The folders that are still to be listed. */
	struct folder *to_list;
	size_t to_list_count;
	/* Whether a change may have gone unseen, since when, and whether the log says so yet. */
	bool has_gaps, gaps_logged;
	struct timespec opened;
	/* The largest file that has been written. */
	uint64_t largest;
	/* So that making a file and writing it is one line. */
	char last_written[PATH_MAX];
	int64_t last_written_at;
	/* Whether the tier is about to give the new file to its owner, which is no change. */
	bool awaits_owner;
};

// clang-format off
#define NO_FILE_WATCH {.inotify = -1, .root = NO_ROOT_WATCH}
// clang-format on

int file_watch_open(struct file_watch *watch, const struct writable_space *space,
		    const struct tier *tier, struct audit_log *log, struct error *err);

/* Does a bounded amount of work, and returns whether there may be more. */
bool file_watch_advance(struct file_watch *watch);

/* Logs all that is left, once the container's processes are gone. */
void file_watch_finish(struct file_watch *watch);
void file_watch_close(struct file_watch *watch);
