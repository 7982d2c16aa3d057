/* A container's writable space, as its mount namespace has it. */
#pragma once

#include <sys/stat.h>
#include <sys/types.h>

#include "runtime/linux/mount/table.h"

struct writable_mount {
	/* In the container. */
	const char *path;
	/* Open with O_PATH, so that it can still be read when the container has ended. */
	int fd;
	/* Of a folder or a regular file. */
	struct stat status;
};

struct writable_space {
	struct arena arena;
	ARRAY(struct writable_mount) mounts;
	/* That on / if its file system is the container's alone, or NULL. */
	const struct writable_mount *own_root;
	/* All of the container's mounts. */
	mount_table table;
	/* Its root, whether writable or not, open with O_PATH; 0 before it is opened. */
	int root;
	/* Where the init's mount namespace has that root: "", or a path such as "/a/b". */
	const char *root_path;
};

int writable_space_open(pid_t init, const char *root_path, bool has_own_root,
			struct writable_space *space, struct error *err);
void writable_space_close(struct writable_space *space);

/* The container's name for a path that the kernel gave, or NULL if it lies outside the root. */
const char *writable_space_path(const struct writable_space *space, const char *in_namespace);

/* Whether its own root or a tmpfs among the mounts has no room left. */
bool writable_space_is_full(const struct writable_space *space);

/* These refuse a log that the workload could change. `log` is absolute, and need not exist yet. */

/* Before a sandbox is made: through the caller's own output, or `output_folder` unless NULL. */
int reach_check_outputs(const char *log, const char *output_folder, struct error *err);

/* Before a container starts: through its mounts, its descriptors, or a second name. */
int reach_check_container(const char *log, pid_t init, const struct writable_space *space,
			  struct error *err);
