#include "runtime/linux/own_ids.h"

#include <pwd.h>
#include <sched.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/number.h"
#include "base/program.h"
#include "runtime/linux/credentials.h"

#define OTHER_IDS 65535
#define MAX_FILE_BYTES (16 << 20)

/* The first line USER:FIRST:COUNT that has enough. Zero for none. */
static uint32_t first_subordinate(struct arena *arena, const char *path, const char *name)
{
	const char *number = arena_printf(arena, "%u", geteuid());
	auto_buffer struct buffer text = {};
	uint64_t first, count;

	if (read_file_at(AT_FDCWD, path, MAX_FILE_BYTES, &text) < 0)
		return 0;
	for (char *rest = arena_string(arena, buffer_text(&text)), *line;
	     (line = strsep(&rest, "\n"));) {
		const char *user = strsep(&line, ":"), *start = strsep(&line, ":");
		if (line && (text_is(user, name) || text_is(user, number)) &&
		    parse_unsigned(start, UINT32_MAX - OTHER_IDS, &first) == 0 &&
		    parse_unsigned(line, UINT32_MAX, &count) == 0 && count >= OTHER_IDS)
			return first;
	}
	return 0;
}

void id_maps_of_caller(struct arena *arena, oci_id_map *uids, oci_id_map *gids)
{
	struct passwd entry, *found = NULL;
	char strings[4096];

	getpwuid_r(geteuid(), &entry, strings, sizeof(strings), &found);
	uint32_t uid = first_subordinate(arena, "/etc/subuid", found ? found->pw_name : NULL);
	uint32_t gid = first_subordinate(arena, "/etc/subgid", found ? found->pw_name : NULL);

	*uids = *gids = (oci_id_map){};
	*array_push(arena, uids) = (struct oci_id_mapping){0, geteuid(), 1};
	*array_push(arena, gids) = (struct oci_id_mapping){0, getegid(), 1};
	if (!uid || !gid || !program_find(arena, "newuidmap") || !program_find(arena, "newgidmap"))
		return;
	*array_push(arena, uids) = (struct oci_id_mapping){1, uid, OTHER_IDS};
	*array_push(arena, gids) = (struct oci_id_mapping){1, gid, OTHER_IDS};
}

int run_with_all_own_ids(namespace_function *function, const void *context, struct error *err)
{
	auto_arena struct arena arena = {};
	oci_id_map uids, gids;

	if (caller_is_host_root())
		return function(context, err);
	id_maps_of_caller(&arena, &uids, &gids);
	auto_close int user_namespace = id_maps_make_namespace(&uids, &gids, err);
	return user_namespace < 0
		       ? user_namespace
		       : run_in_namespaces(user_namespace, CLONE_NEWUSER, function, context, err);
}
