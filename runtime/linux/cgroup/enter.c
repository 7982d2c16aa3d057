/* The way into a container's cgroup, and the way out of the caller's for what has to outlast it. */
#include "base/cleanup.h"
#include "base/path.h"
#include "runtime/linux/cgroup/scope.h"

int cgroup_open_tasks(const char *path, struct fd_list *tasks, struct error *err)
{
	int fd = tasks->count < MAX_SENT_FDS ? cgroup_open(path, "tasks", O_WRONLY) : -EMFILE;

	if (fd < 0)
		return fail(err, fd, "open cgroup %s", path);
	tasks->fds[tasks->count++] = fd;
	return 0;
}

/* A thread that moves only itself spares the kernel its lock on every process's threads. */
int cgroup_enter(const struct fd_list *tasks, struct error *err)
{
	for (size_t i = 0; i < tasks->count; i++) {
		int result = write_all(tasks->fds[i], "0", 1);
		if (result < 0)
			return fail(err, result, "enter the container's cgroup");
	}
	return 0;
}

/* Leaves `*path` alone unless an entry is about this directory. The last such entry counts. */
static int choose_subgroup(struct arena *arena, const struct cgroup *cgroup,
			   const struct cgroup_directory *directory, const string_list *subgroups,
			   const char **path, struct error *err)
{
	for_each(entry, *subgroups) {
		const char *colon = strchr(*entry, ':');
		char *controllers = colon ? arena_copy(arena, *entry, colon - *entry) : NULL;
		bool is_meant = !colon;

		if (!colon && subgroups->count > 1)
			return refuse(
				err, "--cgroup %s: each of several needs its CONTROLLERS:", *entry);
		for (const char *name; (name = strsep(&controllers, ","));) {
			const struct cgroup_directory *named = cgroup_find(cgroup, name);
			if (!named || cgroup_is_v2(named))
				return refuse(
					err,
					"--cgroup %s: the container has no v1 controller \"%s\"",
					*entry, name);
			is_meant |= named == directory;
		}
		if (!is_meant)
			continue;
		*path = path_clean(arena, arena_printf(arena, "%s/%s", directory->path,
						       colon ? colon + 1 : *entry));
		if (!path_is_within(*path, directory->path))
			return refuse(err, "--cgroup %s: it is not beneath the container's cgroup",
				      *entry);
	}
	return 0;
}

/* A v2 cgroup that hands controllers down takes no process, as when systemd runs in it. */
static const char *follow_init(struct arena *arena, const struct cgroup_directory *directory,
			       pid_t init)
{
	char enabled[8];

	if (cgroup_read(directory->path, "cgroup.subtree_control", enabled, sizeof(enabled)) < 0 ||
	    !*enabled)
		return directory->path;
	const char *folder =
		cgroup_v2_folder_of(arena, directory->mount, arena_printf(arena, "%d", init));
	return folder && path_is_within(folder, directory->path) ? folder : directory->path;
}

int cgroup_open_for_exec(const struct cgroup *cgroup, const string_list *subgroups, pid_t init,
			 int *clone_fd, struct fd_list *tasks, struct error *err)
{
	auto_arena struct arena arena = {};
	auto_close int v2 = -1;

	*clone_fd = -1;
	if (subgroups && subgroups->count > 0 && cgroup->directories.count == 0)
		return refuse(err, "--cgroup: the container has no cgroup");
	for_each(directory, cgroup->directories) {
		const char *path = NULL;
		if (subgroups &&
		    choose_subgroup(&arena, cgroup, directory, subgroups, &path, err) < 0)
			return err->code;
		if (!cgroup_is_v2(directory)) {
			if (cgroup_open_tasks(path ?: directory->path, tasks, err) < 0)
				return err->code;
			continue;
		}
		path = path ?: follow_init(&arena, directory, init);
		if (cgroup->unit && cgroup->rootless &&
		    !cgroup_can_move_to(&arena, directory->mount, path) &&
		    scope_approach(cgroup, "exec", err) < 0)
			return err->code;
		v2 = open_at(AT_FDCWD, path, O_PATH | O_DIRECTORY);
		if (v2 < 0)
			return fail(err, v2, "open cgroup %s", path);
	}
	*clone_fd = take_fd(&v2);
	return 0;
}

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
