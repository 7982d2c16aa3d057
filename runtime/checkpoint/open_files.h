/* The descriptors of a container's processes, and those that it was handed. */
#pragma once

#include <sys/stat.h>

#include "base/schema.h"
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

/*
 * The streams and other descriptors that a container was handed. Its processes may have moved,
 * copied or closed them since, so they are known by what they are, not by their numbers.
 */
struct file_identity {
	uint64_t mount;
	uint64_t inode;
};
/* By descriptor number. All zero where there was none. */
typedef ARRAY(struct file_identity) inherited_list;

extern const struct schema inherited_list_schema;

/* Appends the next descriptor, which may be negative. */
void inherited_add(struct arena *arena, inherited_list *list, int fd);
