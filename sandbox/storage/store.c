#include "sandbox/storage/store.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "runtime/linux/credentials.h"

#define ROOTS_STORE "/var/lib/runcage"

static bool is_absolute(const char *path)
{
	return path && path[0] == '/';
}

int store_locate(struct arena *arena, const char *part, const char **path, struct error *err)
{
	const char *data = getenv("XDG_DATA_HOME"), *home = getenv("HOME");

	if (caller_is_host_root())
		*path = arena_printf(arena, ROOTS_STORE "/%s", part);
	else if (is_absolute(data))
		*path = arena_printf(arena, "%s/runcage/%s", data, part);
	else if (is_absolute(home))
		*path = arena_printf(arena, "%s/.local/share/runcage/%s", home, part);
	else
		return fail_saying(err, -ENOENT,
				   "set XDG_DATA_HOME or HOME, to say where %s are kept", part);
	return 0;
}

int store_folder(struct arena *arena, const char *part, const char **path, struct error *err)
{
	const char *given = NULL;
	struct stat about;

	if (store_locate(arena, part, &given, err) < 0)
		return err->code;
	int result = make_directories(given, 0700);
	if (result < 0 || !(*path = path_resolve(arena, given)) || stat(*path, &about) < 0)
		return fail(err, result < 0 ? result : -errno, "make %s", given);
	/* It holds set-uid programs of strangers, and files that say what to mount. */
	if (!S_ISDIR(about.st_mode) || about.st_uid != geteuid() || about.st_mode & 0077)
		return fail_saying(err, -EACCES, "%s is not a folder that only this user can enter",
				   *path);
	return 0;
}

string_list store_list(struct arena *arena, const char *folder)
{
	auto_closedir DIR *listing = folder ? open_listing(AT_FDCWD, folder) : NULL;
	string_list paths = {};

	for (struct dirent *entry; listing && (entry = next_entry(listing));)
		*array_push(arena, &paths) = arena_printf(arena, "%s/%s", folder, entry->d_name);
	return paths;
}
