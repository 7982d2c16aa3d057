/* The mounts that a process sees. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "base/arena.h"

struct mount_entry {
	uint64_t id;
	uint64_t parent;
	dev_t device;
	/* The folder of the file system that is mounted, and where. */
	const char *root;
	const char *point;
	const char *type;
	const char *file_system_options;
	/* MOUNT_ATTR_ bits. */
	uint32_t attributes;
};
typedef ARRAY(struct mount_entry) mount_table;

/* `text`, as in /proc/PID/mountinfo, is cut up in place. Returns 0 or -EBADMSG. */
int mount_table_parse(struct arena *arena, char *text, mount_table *table);
int mount_table_read_fd(struct arena *arena, int mountinfo, mount_table *table);
int mount_table_read(struct arena *arena, pid_t pid, mount_table *table, struct error *err);
