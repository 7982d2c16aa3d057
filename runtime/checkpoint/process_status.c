#include "runtime/checkpoint/process_status.h"

#include <stdio.h>

#include "base/cleanup.h"
#include "base/file.h"

#define LARGEST_FILE (64 << 20)

int process_file_read(pid_t pid, const char *name, struct buffer *text)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/%s", pid, name);
	int result = read_file_at(AT_FDCWD, path, LARGEST_FILE, text);
	return result == -ENOENT ? -ESRCH : result;
}

int process_status_read(pid_t pid, struct buffer *status)
{
	return process_file_read(pid, "status", status);
}

/* A process cannot forge a line with its name: the kernel escapes a newline there. */
uint64_t process_status_field(const struct buffer *status, const char *name, int base)
{
	char label[32];

	snprintf(label, sizeof(label), "\n%s:\t", name);
	const char *field = strstr(buffer_text(status), label);
	return field ? strtoull(field + strlen(label), NULL, base) : UINT64_MAX;
}

void process_list_threads(struct arena *arena, pid_t pid, pid_list *threads)
{
	auto_closedir DIR *listing =
		open_listing(AT_FDCWD, arena_printf(arena, "/proc/%d/task", pid));

	for (struct dirent *entry; listing && (entry = next_entry(listing));)
		*array_push(arena, threads) = (pid_t)strtol(entry->d_name, NULL, 10);
}

void process_list_tree(struct arena *arena, pid_t pid, pid_list *tree)
{
	size_t next = tree->count;

	*array_push(arena, tree) = pid;
	for (; next < tree->count; next++) {
		pid_t parent = tree->items[next];
		pid_list threads = {};

		process_list_threads(arena, parent, &threads);
		for_each(thread, threads) {
			auto_buffer struct buffer list = {};
			if (process_file_read(parent,
					      arena_printf(arena, "task/%d/children", *thread),
					      &list) < 0)
				continue;
			char *rest = list.bytes;
			for (pid_t child; (child = (pid_t)strtol(rest, &rest, 10)) > 0;)
				*array_push(arena, tree) = child;
		}
	}
}

const char *process_describe(struct arena *arena, pid_t pid)
{
	char name[64];

	if (read_value_at(AT_FDCWD, arena_printf(arena, "/proc/%d/comm", pid), name, sizeof(name)) <
	    0)
		return arena_printf(arena, "process %d", pid);
	return arena_printf(arena, "process %d (%s)", pid, name);
}
