/*
 * Files into and out of a sandbox's /workspace, given as a descriptor. The tree is hostile and may
 * be changing: no link in it is followed, no other mount is entered, and all work is bounded.
 */
#pragma once

#include <sys/types.h>

#include "base/schema.h"

struct workspace_input {
	const char *path;
	/* Relative to the workspace. */
	const char *name;
};

/* Opens a folder, such as SANDBOX_WORKSPACE, of a running init. It outlives the container. */
int workspace_open(pid_t init, const char *path, struct error *err);

/* Reads PATH[:NAME], and checks that PATH is a file or a folder. */
int workspace_parse_input(struct arena *arena, const char *text, struct workspace_input *input,
			  struct error *err);

/* Copies a file or a folder in, over what has its name, for the owner of the workspace. */
int workspace_put(int workspace, const struct workspace_input *input, struct error *err);

struct workspace_file {
	const char *path;
	uint64_t size;
	/* Whether it is larger than the space that it takes, being sparse or having other names. */
	bool inflated;
	/* Changes when the file does. */
	uint64_t stamp;
};

struct file_report {
	/* The regular files, sorted by path. */
	ARRAY(struct workspace_file) files;
	/* The path of everything else but folders, and why it was left out. */
	string_map skipped;
};

/* Lists `name` ("." for everything) and what is beneath it. */
void workspace_list(struct arena *arena, int workspace, const char *name,
		    struct file_report *report);

/*
 * Adds each file's content to its stamp: a write through a shared mapping changes no time on a
 * tmpfs. Given `before`, which was stamped the same way, it reads only the files that look
 * unchanged.
 */
void workspace_stamp_contents(int workspace, struct file_report *report,
			      const struct file_report *before);

/* Leaves in `report` only what is new or changed since `before`. */
void workspace_keep_changes(struct file_report *report, const struct file_report *before);

/* Moves to `skipped` the inflated files that would take the total over `budget` bytes. */
void workspace_keep_within(struct arena *arena, struct file_report *report, uint64_t budget);

/* Copies one file of a report to `path` beneath the host's `folder`, following no link there. */
int workspace_get(int workspace, const struct workspace_file *file, int folder, const char *path);

/* Copies all the files of a report. One that cannot be is moved to `skipped`. Fails, having tried
 * all, if that was the fault of the host. */
int workspace_get_all(struct arena *arena, int workspace, struct file_report *report, int folder,
		      struct error *err);
