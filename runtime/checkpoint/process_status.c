#include "runtime/checkpoint/process_status.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"

/* The list of groups can be this long. */
#define LARGEST_STATUS (1 << 20)

int process_status_read(pid_t pid, struct buffer *status)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/status", pid);
	int result = read_file_at(AT_FDCWD, path, LARGEST_STATUS, status);
	return result == -ENOENT ? -ESRCH : result;
}

/* A process cannot forge a line with its name: the kernel escapes a newline there. */
uint64_t process_status_field(const struct buffer *status, const char *name, int base)
{
	char label[32];

	snprintf(label, sizeof(label), "\n%s:\t", name);
	const char *field = strstr(buffer_text(status), label);
	return field ? strtoull(field + strlen(label), NULL, base) : UINT64_MAX;
}
