#include "runtime/linux/mount/table.h"

#include <sys/mount.h>
#include <sys/sysmacros.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/number.h"
#include "base/text.h"

#define LARGEST_TABLE (64 << 20)

/* The kernel writes a space, a tab, a newline and a backslash in octal, as \040. */
static const char *unescape(char *text)
{
	char *to = text;

	for (const char *from = text; *from; to++) {
		if (from[0] == '\\' && strspn(from + 1, "01234567") >= 3) {
			*to = (char)((from[1] - '0') * 64 + (from[2] - '0') * 8 + (from[3] - '0'));
			from += 4;
		} else {
			*to = *from++;
		}
	}
	*to = '\0';
	return text;
}

static uint32_t parse_attributes(char *options)
{
	static const struct {
		const char *name;
		uint32_t attribute;
	} names[] = {
		{"ro", MOUNT_ATTR_RDONLY},
		{"nosuid", MOUNT_ATTR_NOSUID},
		{"nodev", MOUNT_ATTR_NODEV},
		{"noexec", MOUNT_ATTR_NOEXEC},
		{"noatime", MOUNT_ATTR_NOATIME},
		{"nodiratime", MOUNT_ATTR_NODIRATIME},
		{"nosymfollow", MOUNT_ATTR_NOSYMFOLLOW},
	};
	bool is_strict = !strstr(options, "relatime") && !strstr(options, "noatime");
	uint32_t attributes = is_strict ? MOUNT_ATTR_STRICTATIME : 0;

	for (const char *option; (option = strsep(&options, ","));)
		for_each_in_array(known, names)
			if (text_is(option, known->name))
				attributes |= known->attribute;
	return attributes;
}

/* "ID PARENT MAJOR:MINOR ROOT POINT OPTIONS [TAG...] - TYPE SOURCE OPTIONS" */
static int parse_line(char *line, struct mount_entry *entry)
{
	char *before[6], *after[3], *rest = strstr(line, " - ");
	uint64_t major, minor;

	if (!rest)
		return -EBADMSG;
	*rest = '\0';
	rest += strlen(" - ");
	for_each_in_array(field, before)
		*field = strsep(&line, " ");
	for_each_in_array(field, after)
		*field = strsep(&rest, " ");
	if (!before[5] || !after[2] || parse_unsigned(before[0], UINT64_MAX, &entry->id) < 0 ||
	    parse_unsigned(before[1], UINT64_MAX, &entry->parent) < 0 ||
	    parse_unsigned(strsep(&before[2], ":"), UINT32_MAX, &major) < 0 || !before[2] ||
	    parse_unsigned(before[2], UINT32_MAX, &minor) < 0)
		return -EBADMSG;
	entry->device = makedev(major, minor);
	entry->root = unescape(before[3]);
	entry->point = unescape(before[4]);
	entry->attributes = parse_attributes(before[5]);
	entry->type = after[0];
	entry->file_system_options = after[2];
	return 0;
}

int mount_table_parse(struct arena *arena, char *text, mount_table *table)
{
	for (char *line; (line = strsep(&text, "\n")) && *line;)
		if (parse_line(line, array_push(arena, table)) < 0)
			return -EBADMSG;
	return 0;
}

int mount_table_read_fd(struct arena *arena, int mountinfo, mount_table *table)
{
	auto_buffer struct buffer text = {};

	return read_from_start(mountinfo, LARGEST_TABLE, &text)
		       ?: mount_table_parse(arena, arena_string(arena, text.bytes), table);
}

int mount_table_read(struct arena *arena, pid_t pid, mount_table *table, struct error *err)
{
	auto_close int fd =
		open_at(AT_FDCWD, arena_printf(arena, "/proc/%d/mountinfo", pid), O_RDONLY);
	int result = fd < 0 ? fd : mount_table_read_fd(arena, fd, table);

	return result < 0 ? fail(err, result, "read the container's mounts") : 0;
}
