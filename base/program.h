/* Finds another program, runs it to its end, and makes its own words the error if it fails. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "base/arena.h"
#include "base/buffer.h"

/*
 * The programs that came with this installation, as CRIU does with the Helm chart's, then the
 * caller's PATH, and then the folders that an engine's may lack.
 */
char *program_search_path(struct arena *arena);
/* The absolute path of the program `name`, or NULL. */
const char *program_find(struct arena *arena, const char *name);

struct program {
	const char *path;
	bool search_path;
	/* With argv[0]. When there is none, the path stands in. */
	string_list args;
	/* NULL for the caller's. */
	const string_list *env;
	/* NULL for the caller's. */
	const char *directory;
	/* Its standard input, or NULL for an empty one. */
	const struct buffer *input;
	/* NO_DEADLINE, or when it is killed along with its process group. */
	int64_t deadline;
	/* It is also killed at an interrupt of a caller that blocks signals, */
	bool interruptible;
	/* and, if this is above 0, at the end of the process with this pidfd. */
	int subject;
};

/* Fails unless it exits with 0. It gets no descriptor of the caller's. */
int program_run(const struct program *program, struct error *err);

/* Only starts one, with `fds` as its descriptors from 0 on. Returns its pid or a negative errno. */
pid_t program_spawn(const char *path, char *const *args, char *const *env, const int *fds,
		    int count, short spawn_flags);

/* One of runcage's own programs: beside this one, as in a build tree, or where it is installed. */
int companion_find(struct arena *arena, const char *name, const char **path, struct error *err);
