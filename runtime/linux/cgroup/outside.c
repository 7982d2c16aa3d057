/* Where a process goes that has to outlast the cgroup of whoever started the container. */
#include <unistd.h>

#include "runtime/linux/cgroup/files.h"
#include "runtime/linux/cgroup/scope.h"

/* The top of the hierarchy for root, and that of what was delegated for a user. Or NULL. */
static const char *highest_allowed(struct arena *arena, const struct cgroup_directory *directory)
{
	const char *highest = NULL;

	for (const char *path = directory->path; (path = cgroup_above(arena, directory, path));)
		if (faccessat(AT_FDCWD, arena_printf(arena, "%s/cgroup.procs", path), W_OK,
			      AT_EACCESS) == 0)
			highest = path;
	return highest;
}

int cgroup_open_outside(const struct cgroup *cgroup)
{
	auto_arena struct arena arena = {};
	const struct cgroup_directory *v2 = cgroup_find_v2(cgroup);
	const char *path = v2 ? highest_allowed(&arena, v2) : NULL;

	/* Only the true root, which has no type, can have processes and hand down controllers. */
	if (path && cgroup_read_text(&arena, path, "cgroup.type") &&
	    !text_is_empty(cgroup_read_text(&arena, path, "cgroup.subtree_control")))
		path = cgroup_v2_folder_of(&arena, v2->mount, "1");
	return path ? open_at(AT_FDCWD, path, O_PATH | O_DIRECTORY) : -1;
}

void cgroup_move_outside(const struct cgroup *cgroup)
{
	auto_arena struct arena arena = {};

	if (cgroup->unit && cgroup->rootless)
		scope_approach(cgroup, "monitor", &(struct error){});
	for_each(directory, cgroup->directories) {
		const char *path =
			cgroup_is_v2(directory) ? NULL : highest_allowed(&arena, directory);
		if (path)
			cgroup_write(path, "tasks", "0");
	}
}
