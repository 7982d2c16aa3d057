/* Whether the sandbox could be paused without anybody's noticing. */
#include <string.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "sandbox/guest/process.h"

#define MAX_TABLE_BYTES (4 << 20)

/* A row of a listener has no remote port, and the state 0A. */
static bool has_listener(const char *table)
{
	auto_buffer struct buffer rows = {};

	return read_file_at(AT_FDCWD, table, MAX_TABLE_BYTES, &rows) == 0 &&
	       strstr(buffer_text(&rows), ":0000 0A ");
}

/* Any other process may be waiting for a time, unless it is a server, which a connection wakes. */
bool is_quiet(void)
{
	auto_closedir DIR *processes = open_listing(AT_FDCWD, "/proc");

	for (struct dirent *entry; processes && (entry = next_entry(processes));) {
		pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
		bool has_ended;
		if (pid <= 1 || interpreter_owns(pid))
			continue;
		read_parent(pid, &has_ended);
		if (!has_ended)
			return has_listener("/proc/net/tcp") || has_listener("/proc/net/tcp6");
	}
	return processes;
}
