/* Goes through the descriptors of a container's processes. */
#pragma once

#include <sys/stat.h>

#include "runtime/linux/cgroup/cgroup.h"

/* One descriptor of one process. */
struct open_file {
	pid_t pid;
	int fd;
	/* Its link in /proc. */
	int folder;
	const char *name;
	struct statx status;
};

typedef int open_file_visitor(void *context, const struct open_file *file, struct error *err);

int open_files_visit(struct arena *arena, const pid_list *processes, open_file_visitor *visit,
		     void *context, struct error *err);

/* Returns a descriptor of the same open file, or a negative errno. */
int open_file_copy(const struct open_file *file);

/* A path, or a name such as "pipe:[7]". Empty if it is too long to tell. */
const char *open_file_name(struct arena *arena, const struct open_file *file);
