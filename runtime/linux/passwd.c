/* Looks up users in a container's passwd file, never through the host's name services. */
#include <linux/magic.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/number.h"
#include "base/path.h"
#include "runtime/linux/credentials.h"
#include "runtime/linux/mount/calls.h"

#define MAX_PASSWD_BYTES (16 << 20)

enum {
	FIELD_UID = 2,
	FIELD_HOME = 5,
	FIELDS
};

const char *passwd_home(struct arena *arena, int root, const char *path, uint32_t uid)
{
	auto_buffer struct buffer content = {};
	auto_close int fd = open_regular_in_root(root, path);

	/* Through a link to /proc/kmsg, an image would have root drain the kernel's log. */
	if (fd < 0 || is_on_file_system(fd, PROC_SUPER_MAGIC) ||
	    read_all(fd, MAX_PASSWD_BYTES, &content) < 0)
		return "/";
	for (char *rest = content.bytes, *line; (line = strsep(&rest, "\r\n"));) {
		char *fields[FIELDS];
		uint64_t listed;

		for (int i = 0; i < FIELDS; i++)
			fields[i] = strsep(&line, ":");
		if (fields[FIELD_HOME] && fields[0][0] != '#' &&
		    parse_unsigned(fields[FIELD_UID], UINT32_MAX, &listed) == 0 && listed == uid)
			return *fields[FIELD_HOME] ? arena_string(arena, fields[FIELD_HOME]) : "/";
	}
	return "/";
}
