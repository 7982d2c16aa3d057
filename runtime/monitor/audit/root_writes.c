#include "runtime/monitor/audit/root_writes.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "runtime/linux/host_survey.h"

/* The kernel gives the path from the top of the container's own mount namespace. */
static const char *resolve_folder(struct arena *arena, const struct writable_space *space,
				  const char *path)
{
	auto_close int fd = open_in_root(space->root, path, O_PATH | O_DIRECTORY);
	const char *link = arena_printf(arena, "/proc/self/fd/%d", fd);

	return fd < 0 ? NULL : writable_space_path(space, path_read_link(arena, AT_FDCWD, link));
}

struct write_place write_place_find(struct arena *arena, const struct writable_space *space,
				    const char *path, bool of_attributes)
{
	path = path_clean(arena, path);
	const char *parent = path_clean(arena, arena_copy(arena, path, path_last(path) - path));
	const char *folder = of_attributes ? resolve_folder(arena, space, path) : NULL;
	struct write_place place = {folder ?: resolve_folder(arena, space, parent), "/"};

	if (!place.folder || *place.folder != '/')
		place.folder = parent;
	/* A file can be a mount too. */
	const char *resolved =
		folder ?: path_clean(arena, path_absolute(arena, place.folder, path_last(path)));
	for_each(mount, space->table)
		if (path_is_within(resolved, mount->point) &&
		    strlen(mount->point) > strlen(place.mount))
			place.mount = mount->point;
	return place;
}

void write_place_describe(struct arena *arena, const struct writable_space *space,
			  const struct write_place *place, const struct timespec *start,
			  struct json *line)
{
	json_add_text(arena, line, "mount", place->mount);
	if (!text_is(place->mount, "/"))
		return;
	auto_close int fd = open_in_root(space->root, place->folder, O_PATH | O_DIRECTORY);
	bool fits =
		!text_is(place->folder, "/") && (fd == -ENOENT || folder_was_copyable(fd, start));

	json_add_text(arena, line, "folder", place->folder);
	json_add_text(arena, line, "needs", fits ? "writablePaths" : "readonlyRoot");

	struct stat root, folder;
	if (fstat(space->root, &root) == 0 && fstat(fd, &folder) == 0 &&
	    folder.st_uid != root.st_uid)
		json_add_unsigned(arena, line, "owner", folder.st_uid);
}
