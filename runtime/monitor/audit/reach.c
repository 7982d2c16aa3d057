/* Whether a workload could write to its audit log, or put another file in its place. */
#include <limits.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "runtime/linux/credentials.h"
#include "runtime/monitor/audit/writable.h"

/* As in the kernel, which then fails to open the log. */
#define MAX_LINKS 40

/*
 * Every entry that a look-up of `path` passes, links too, each under its folder's real path. The
 * last is where it ends. Unlike realpath(), it follows a link that leads nowhere yet.
 */
static string_list lookup_steps(struct arena *arena, const char *path)
{
	string_list steps = {};
	const char *folder = "/";
	char *rest = arena_string(arena, path);
	int links = 0;

	*array_push(arena, &steps) = folder;
	for (const char *name; (name = strsep(&rest, "/"));) {
		const char *step = path_clean(arena, path_absolute(arena, folder, name));
		const char *target = path_read_link(arena, AT_FDCWD, step);

		*array_push(arena, &steps) = step;
		if (!target || ++links > MAX_LINKS) {
			folder = step;
			continue;
		}
		rest = arena_printf(arena, "%s/%s", target, rest ?: "");
		if (target[0] == '/')
			folder = "/";
	}
	return steps;
}

static int refuse_way(const char *log, const char *way, struct error *err)
{
	return refuse(
		err, "the workload could change the audit log %s through %s; put the log elsewhere",
		log, way);
}

int reach_check_outputs(const char *log, const char *output_folder, struct error *err)
{
	auto_arena struct arena arena = {};

	for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++)
		if (is_open_on(fd, log))
			return refuse_way(log, "its output", err);
	if (!output_folder)
		return 0;

	string_list to_log = lookup_steps(&arena, log);
	string_list to_output = lookup_steps(&arena, output_folder);
	const char *output = to_output.items[to_output.count - 1];
	for_each(step, to_log)
		if (path_is_within(*step, output) && !text_is(*step, output))
			return refuse_way(log, "--output", err);
	return 0;
}

/* The topmost mount at `point`, which is one of the table's. */
static const struct mount_entry *mounted_at(const mount_table *table, const char *point)
{
	const struct mount_entry *top = table->items;

	for_each(entry, *table)
		if (text_is(entry->point, point))
			top = entry;
	return top;
}

/* The host may show a part of the mount's source at a second place, by a bind of its own. */
static bool holds_under_another_name(struct arena *arena, const struct mount_entry *mount,
				     const mount_table *host, const char *step)
{
	for_each(entry, *host) {
		if (entry->device != mount->device || !path_is_within(step, entry->point))
			continue;
		const char *in_file_system =
			arena_printf(arena, "%s/%s", entry->root, step + strlen(entry->point));
		if (path_is_within(path_clean(arena, in_file_system), mount->root))
			return true;
	}
	return false;
}

/* Other file systems may give stat() a device that is not their mount's. */
static bool is_tmpfs_elsewhere(const struct mount_entry *mount, dev_t device,
			       const string_list *steps)
{
	struct stat status;

	if (!text_is(mount->type, "tmpfs") || mount->device != device)
		return false;
	for_each(step, *steps)
		if (lstat(*step, &status) == 0 && status.st_dev == device)
			return false;
	return true;
}

static int check_mounts(struct arena *arena, const char *log, const struct writable_space *space,
			struct error *err)
{
	string_list steps = lookup_steps(arena, log);
	mount_table host = {};
	struct stat status;

	for_each(mount, space->mounts) {
		const struct mount_entry *entry = mounted_at(&space->table, mount->path);

		if (is_tmpfs_elsewhere(entry, mount->status.st_dev, &steps))
			continue;
		if (host.count == 0 && mount_table_read(arena, getpid(), &host, err) < 0)
			return err->code;
		for_each(step, steps)
			if ((lstat(*step, &status) == 0 && is_same_file(&status, &mount->status)) ||
			    holds_under_another_name(arena, entry, &host, *step))
				return refuse_way(log, arena_printf(arena, "its %s", mount->path),
						  err);
	}
	return 0;
}

/* Also one that is open for reading, since /proc/self/fd opens its file anew. */
static int check_descriptors(struct arena *arena, const char *log, const struct stat *file,
			     pid_t init, struct error *err)
{
	auto_closedir DIR *listing =
		open_listing(AT_FDCWD, arena_printf(arena, "/proc/%d/fd", init));
	struct stat status;

	/* An ordinary user may not list those of a process that runs under a subordinate id. */
	if (!listing && errno == EACCES && !caller_is_host_root())
		return 0;
	if (!listing)
		return fail(err, -errno, "list the container's descriptors");
	for (struct dirent *entry; (entry = next_entry(listing));)
		if (fstatat(dirfd(listing), entry->d_name, &status, 0) == 0 &&
		    is_same_file(&status, file))
			return refuse_way(
				log, arena_printf(arena, "its descriptor %s", entry->d_name), err);
	return 0;
}

int reach_check_container(const char *log, pid_t init, const struct writable_space *space,
			  struct error *err)
{
	auto_arena struct arena arena = {};
	struct stat file;

	if (check_mounts(&arena, log, space, err) < 0)
		return err->code;
	/* Opening it makes a new file, or says what is wrong. */
	if (stat(log, &file) < 0 || !S_ISREG(file.st_mode))
		return 0;
	/* Nothing tells where a file's other names are. */
	if (file.st_nlink > 1)
		return refuse(err,
			      "the audit log %s has a hard link, through which the workload "
			      "might change it; use a file with one name",
			      log);
	return check_descriptors(&arena, log, &file, init, err);
}
