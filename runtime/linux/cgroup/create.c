/* Makes a container's cgroup. */
#include <sys/stat.h>

#include "base/cleanup.h"
#include "runtime/linux/cgroup/scope.h"

#define LIST_SIZE 256

/*
 * Enabling a controller where there are processes fails or, for one such as pids, turns the
 * cgroup threaded, and nothing could start beneath it. Only the true root is exempt.
 */
static bool can_hand_down(const char *path)
{
	char text[16];

	return cgroup_read(path, "cgroup.type", text, sizeof(text)) < 0 ||
	       (cgroup_read(path, "cgroup.procs", text, sizeof(text)) == 0 && !*text);
}

/* Enables what it can of `wanted` beneath `path`. A limit that needs more says so later. */
static void hand_down(struct arena *arena, const struct cgroup_directory *directory,
		      const char *path, const char *wanted)
{
	char enabled[LIST_SIZE];
	string_list missing = {};
	const char *all = "";

	if (!path || cgroup_read(path, "cgroup.subtree_control", enabled, sizeof(enabled)) < 0)
		return;
	for (char *rest = arena_string(arena, wanted), *name; (name = strsep(&rest, " "));)
		if (*name && !cgroup_list_has(enabled, name))
			*array_push(arena, &missing) = arena_printf(arena, "+%s", name);
	if (missing.count == 0 || !can_hand_down(path))
		return;
	hand_down(arena, directory, cgroup_above(arena, directory, path), wanted);
	for_each(change, missing)
		all = arena_printf(arena, "%s %s", all, *change);
	if (cgroup_write(path, "cgroup.subtree_control", all) == 0)
		return;
	for_each(change, missing)
		cgroup_write(path, "cgroup.subtree_control", *change);
}

/* A v1 cpuset starts empty, and takes no task until it has what its parent has. */
static int inherit_cpuset(struct arena *arena, const struct cgroup_directory *directory,
			  const char *path, const char *file, const char **value)
{
	const char *parent = cgroup_above(arena, directory, path);

	*value = cgroup_read_text(arena, path, file);
	if (!*value)
		return or_errno(-1);
	if (**value || !parent)
		return 0;
	int result = inherit_cpuset(arena, directory, parent, file, value);
	return result < 0 ? result : cgroup_write(path, file, *value);
}

static int make_folder(struct arena *arena, const struct cgroup_directory *directory,
		       struct error *err)
{
	const char *path = directory->path, *value;
	int result = make_directories(path, 0755);

	if (result == 0 && cgroup_list_has(directory->controllers, "cpuset"))
		result = inherit_cpuset(arena, directory, path, "cpuset.cpus", &value)
				 ?: inherit_cpuset(arena, directory, path, "cpuset.mems", &value);
	return result < 0 ? fail(err, result, "create cgroup %s", path) : 0;
}

int cgroup_create_for_clone(const struct cgroup *cgroup, int *clone_fd, struct error *err)
{
	auto_arena struct arena arena = {};
	const struct cgroup_directory *directory = cgroup_find_v2(cgroup);
	char offered[LIST_SIZE];

	*clone_fd = -1;
	if (!directory || cgroup->unit)
		return 0;
	if (make_folder(&arena, directory, err) < 0)
		return err->code;
	cgroup_set_mark(cgroup);
	/* All of them, as statistics and `update` need controllers that no limit has asked for. */
	if (cgroup_read(directory->mount, "cgroup.controllers", offered, sizeof(offered)) == 0 &&
	    *offered)
		hand_down(&arena, directory, cgroup_above(&arena, directory, directory->path),
			  offered);
	int fd = open_at(AT_FDCWD, directory->path, O_PATH | O_DIRECTORY);
	if (fd < 0)
		return fail(err, fd, "open cgroup %s", directory->path);
	*clone_fd = fd;
	return 0;
}

/* The kernel lists the files that are safe to give away; the limits are not among them. */
static int delegate(struct arena *arena, const char *path, uid_t owner, struct error *err)
{
	const char *listed = cgroup_read_text(arena, "/sys/kernel/cgroup", "delegate");
	char *rest = arena_printf(arena, ".\n%s",
				  listed ?: "cgroup.procs\ncgroup.threads\ncgroup.subtree_control");

	for (const char *file; (file = strsep(&rest, "\n"));)
		if (chown(arena_printf(arena, "%s/%s", path, file), owner, -1) < 0 &&
		    errno != ENOENT)
			return fail(err, -errno, "give cgroup %s to uid %u", path, owner);
	return 0;
}

int cgroup_create(struct arena *arena, const struct cgroup *cgroup,
		  const struct cgroup_setup *setup, struct fd_list *tasks, string_list *unenforced,
		  struct error *err)
{
	const struct cgroup_directory *v2 = cgroup_find_v2(cgroup);
	cgroup_settings settings = {};
	struct device_policy devices;

	if (cgroup_translate(arena, cgroup, setup->resources, &settings, err) < 0 ||
	    device_policy_from_rules(arena, setup->resources, &devices, err) < 0)
		return err->code;
	if (cgroup->unit && scope_start(cgroup, setup, &settings, &devices, err) < 0)
		return err->code;
	for_each(directory, cgroup->directories)
		if (!cgroup_is_v2(directory) &&
		    (make_folder(arena, directory, err) < 0 ||
		     cgroup_open_tasks(directory->path, tasks, err) < 0))
			return err->code;
	if (!v2 || cgroup->unit)
		cgroup_set_mark(cgroup);
	if (cgroup_apply(arena, &settings, cgroup->rootless, unenforced, err) < 0 ||
	    device_policy_apply(cgroup, &devices, err) < 0)
		return err->code;
	if (setup->allow_low_ports && (!v2 || cgroup_allow_low_ports(v2->path) < 0))
		cgroup_note_unenforced(arena, unenforced, "low ports");
	if (setup->owner != (uid_t)-1 && v2 && cgroup->layout == CGROUP_UNIFIED)
		return delegate(arena, v2->path, setup->owner, err);
	return 0;
}
