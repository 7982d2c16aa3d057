/* Paths, and what is said of a file. The program is static, so no name service is asked. */
#include <grp.h>
#include <pwd.h>
#include <stdio.h>
#include <sys/xattr.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "sandbox/guest/files/tool.h"
#include "sandbox/workspace/workspace.h"

#define MAX_ATTRIBUTE_BYTES 4096

struct known_name {
	uint32_t id;
	char name[64];
};

const char *tool_path(struct arena *arena, const char *given)
{
	if (text_is(given, "~") || text_after(given, "~/"))
		given = arena_printf(arena, "%s%s", getenv("HOME") ?: "/", given + 1);
	if (*given != '/')
		given = path_absolute(arena, path_resolve(arena, ".") ?: "/", given);
	return path_clean(arena, given);
}

/* Only the last is remembered, since the files of a folder mostly have one owner. */
static const char *name_of(uint32_t id, bool is_group)
{
	static struct known_name last[2];
	struct known_name *known = &last[is_group];

	if (*known->name && known->id == id)
		return known->name;
	FILE *table = fopen(is_group ? "/etc/group" : "/etc/passwd", "re");
	const char *name = NULL;
	for (struct group *line; table && is_group && !name && (line = fgetgrent(table));)
		name = line->gr_gid == id ? line->gr_name : NULL;
	for (struct passwd *line; table && !is_group && !name && (line = fgetpwent(table));)
		name = line->pw_uid == id ? line->pw_name : NULL;
	known->id = id;
	if (name)
		snprintf(known->name, sizeof(known->name), "%s", name);
	else
		snprintf(known->name, sizeof(known->name), "%u", id);
	if (table)
		fclose(table);
	return known->name;
}

static void add_attributes(struct arena *arena, const char *path, struct packet *entry)
{
	char names[MAX_ATTRIBUTE_BYTES], value[MAX_ATTRIBUTE_BYTES];
	ssize_t size = llistxattr(path, names, sizeof(names));

	for (const char *name = names; size > name - names; name += strlen(name) + 1) {
		const char *key = text_after(name, ATTRIBUTE_PREFIX);
		ssize_t length = key ? lgetxattr(path, name, value, sizeof(value)) : -1;
		if (length >= 0)
			packet_add_text(entry, FILE_ATTRIBUTE,
					arena_printf(arena, "%s=%.*s", key, (int)length, value));
	}
}

int tool_describe(const char *path, struct packet *entry)
{
	auto_arena struct arena arena = {};
	struct stat about;

	if (lstat(path, &about) < 0)
		return or_errno(-1);
	packet_add_text(entry, FILE_PATH, path);
	packet_add_number(entry, FILE_MODE, about.st_mode);
	packet_add_number(entry, FILE_SIZE, about.st_size);
	packet_add_number(entry, FILE_MODIFIED, nanoseconds(about.st_mtim));
	packet_add_text(entry, FILE_OWNER, name_of(about.st_uid, false));
	packet_add_text(entry, FILE_GROUP, name_of(about.st_gid, true));
	if (S_ISLNK(about.st_mode))
		packet_add_text(entry, FILE_TARGET,
				path_resolve(&arena, path)
					?: path_read_link(&arena, AT_FDCWD, path));
	add_attributes(&arena, path, entry);
	return 0;
}

int tool_send(const struct packet *packet)
{
	auto_buffer struct buffer bytes = {};

	packet_write(packet, &bytes);
	return write_all(STDOUT_FILENO, bytes.bytes, bytes.size);
}

int tool_send_entry(const char *path)
{
	auto_packet struct packet entry = {FILE_ENTRY};

	return tool_describe(path, &entry) ?: tool_send(&entry);
}

int tool_make_parent(struct arena *arena, const char *path)
{
	return make_directories(arena_copy(arena, path, path_last(path) - path), 0755);
}
