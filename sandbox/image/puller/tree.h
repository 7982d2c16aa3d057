/*
 * The folders of the image that a layer is applied to, which is the root of the process. Each
 * function returns 0 or a negative errno.
 */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

#define MAX_DEPTH 256
#define MAX_FILES 1000000
/* Whiteouts can name the same large folder again and again. */
#define MAX_VISITS 4000000
/* What a file counts as, besides its content. */
#define FILE_COST 4096

/* Starts zeroed, but for the allowance. */
struct tree {
	uint64_t allowance;
	uint64_t size;
	uint64_t files;
	/* The working folder: as it was asked for, and without links. */
	char asked[PATH_MAX];
	char folder[PATH_MAX];
	/* Its times, which it gets back when it is left. */
	struct timespec times[2];
	/* The hashes of the paths that this layer has written, which its whiteouts spare. */
	void *written;
	/* The inodes whose content is counted. */
	void *counted;
	/* How many files its whiteouts have looked at. */
	uint64_t visits;
};

/* Counts a file against the bounds. -EFBIG for too many bytes, and -EMLINK for too many files. */
int tree_count(struct tree *tree, uint64_t bytes);

/* Returns whether it is new. */
bool tree_note_inode(struct tree *tree, const struct stat *file);

/* Makes a clean, absolute `path` the working folder. -ENAMETOOLONG if it lies too deep. */
int tree_enter(struct tree *tree, const char *path, bool makes);
int tree_leave(struct tree *tree);

/* The rest take a name in the working folder. */

void tree_note_written(struct tree *tree, const char *name);
/* With all that is in it. */
int tree_remove(struct tree *tree, const char *name);
/* The same, but for what this layer has written. For ".", the folder itself stays. */
int tree_remove_lower(struct tree *tree, const char *name);
