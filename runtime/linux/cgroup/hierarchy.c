/* Finds the cgroup hierarchies. */
#include <linux/magic.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/path.h"
#include "runtime/linux/cgroup/files.h"
#include "runtime/linux/mount/table.h"

cgroup_hierarchies cgroup_parse_membership(struct arena *arena, char *text)
{
	cgroup_hierarchies all = {};

	for (char *line; (line = strsep(&text, "\n"));) {
		strsep(&line, ":");
		const char *controllers = strsep(&line, ":");
		if (line)
			*array_push(arena, &all) =
				(struct cgroup_hierarchy){controllers, .cgroup = line};
	}
	return all;
}

bool cgroup_parse_mounts(struct arena *arena, char *text, const char *controllers,
			 const char **mount, const char **root)
{
	const char *first = arena_copy(arena, controllers, strcspn(controllers, ","));
	mount_table table = {};
	bool found = false;

	if (mount_table_parse(arena, text, &table) < 0)
		return false;
	for_each(entry, table) {
		if (!text_is(entry->type, *first ? "cgroup" : "cgroup2") ||
		    (*first && !cgroup_list_has(entry->file_system_options, first)))
			continue;
		/* Of two at one place, the later covers the earlier. */
		if (*mount && !text_is(*mount, entry->point))
			continue;
		*mount = entry->point;
		*root = entry->root;
		found = true;
	}
	return found;
}

/* Slow on a host with many mounts, so only for a host that is laid out in an unusual way. */
static bool search_mounts(struct arena *arena, const char *controllers, const char **mount,
			  const char **root)
{
	char *text = cgroup_read_text(arena, "/proc/self", "mountinfo");

	return cgroup_parse_mounts(arena, text, controllers, mount, root);
}

static bool is_mounted(const char *path, long type)
{
	struct statfs status;

	return statfs(path, &status) == 0 && status.f_type == type;
}

static const char *find_mount(struct arena *arena, const char *controllers)
{
	const char *name = text_after(controllers, "name=") ?: controllers;
	const char *unified = CGROUP_ROOT "/unified", *mount = NULL, *root;

	/* The kernel lists v2 once anybody has mounted it, so its absence is nothing unusual. */
	if (!*controllers)
		return is_mounted(unified, CGROUP2_SUPER_MAGIC) ? unified : NULL;
	const char *usual = arena_printf(arena, CGROUP_ROOT "/%s", name);
	if (is_mounted(usual, CGROUP_SUPER_MAGIC))
		return usual;
	bool found = search_mounts(arena, controllers, &mount, &root);
	return found && is_mounted(mount, CGROUP_SUPER_MAGIC) ? mount : NULL;
}

int cgroup_find_hierarchies(struct arena *arena, enum cgroup_layout *layout,
			    cgroup_hierarchies *hierarchies, struct error *err)
{
	char *text = cgroup_read_text(arena, "/proc/self", "cgroup");

	if (!text)
		return fail(err, -errno, "read /proc/self/cgroup");
	cgroup_hierarchies all = cgroup_parse_membership(arena, text);
	*layout = is_mounted(CGROUP_ROOT, CGROUP2_SUPER_MAGIC) ? CGROUP_UNIFIED : CGROUP_LEGACY;
	for_each(hierarchy, all) {
		if (*layout == CGROUP_UNIFIED)
			hierarchy->mount = *hierarchy->controllers ? NULL : CGROUP_ROOT;
		else
			hierarchy->mount = find_mount(arena, hierarchy->controllers);
		if (!hierarchy->mount)
			continue;
		if (*layout == CGROUP_LEGACY && !*hierarchy->controllers)
			*layout = CGROUP_HYBRID;
		*array_push(arena, hierarchies) = *hierarchy;
	}
	return 0;
}

static const char *beneath(struct arena *arena, const char *mount, const char *cgroup)
{
	return path_clean(arena, arena_printf(arena, "%s%s", mount, path_clean(arena, cgroup)));
}

const char *cgroup_folder_of(struct arena *arena, const struct cgroup_hierarchy *hierarchy)
{
	const char *mount = hierarchy->mount, *root;

	if (text_is(hierarchy->cgroup, "/") || path_is_within(hierarchy->cgroup, "/.."))
		return mount;
	const char *folder = beneath(arena, mount, hierarchy->cgroup);
	if (access(folder, F_OK) == 0)
		return folder;
	/* In a container with no cgroup namespace, the mount shows only a part of the tree. */
	if (search_mounts(arena, hierarchy->controllers, &mount, &root) &&
	    path_is_within(hierarchy->cgroup, root))
		return beneath(arena, mount, hierarchy->cgroup + strlen(root));
	return mount;
}

const char *cgroup_v2_folder_of(struct arena *arena, const char *mount, const char *process)
{
	char *text = cgroup_read_text(arena, arena_printf(arena, "/proc/%s", process), "cgroup");
	cgroup_hierarchies all = cgroup_parse_membership(arena, text);

	for_each(hierarchy, all) {
		hierarchy->mount = mount;
		if (!*hierarchy->controllers)
			return cgroup_folder_of(arena, hierarchy);
	}
	return NULL;
}

/* The kernel asks for the right to write to the nearest cgroup that is above both. */
bool cgroup_can_move_to(struct arena *arena, const char *mount, const char *path)
{
	const struct cgroup_directory directory = {.mount = mount};
	const char *common = cgroup_v2_folder_of(arena, mount, "self");

	while (common && !path_is_within(path, common))
		common = cgroup_above(arena, &directory, common);
	return common && faccessat(AT_FDCWD, arena_printf(arena, "%s/cgroup.procs", common), W_OK,
				   AT_EACCESS) == 0;
}
