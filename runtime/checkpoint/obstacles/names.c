/* Files whose path would lead nowhere at a restore, or that others use meanwhile. */
#include <limits.h>
#include <sys/mount.h>

#include "base/file.h"
#include "base/path.h"
#include "runtime/checkpoint/obstacles/obstacles.h"

/* CRIU brings a deleted file back under its name with a suffix, and then removes that. */
#define LONGEST_DELETED_NAME (NAME_MAX - 20)

/* CRIU opens files before it makes threads and mappings, and in an order of its own. */
static int check_proc_file(struct subject *subject, const struct mount_entry *mount,
			   const char *path, bool is_of_dead_process, struct error *err)
{
	const char *inside = path + strlen(mount->point);
	char *rest;
	long pid = strtol(inside + (*inside == '/'), &rest, 10);

	if (pid == 0)
		return 0;
	const char *of_main_thread =
		text_after(rest, arena_printf(subject->arena, "/task/%ld/", pid));
	const char *name = of_main_thread ?: rest + (*rest == '/');
	bool comes_late = text_after(name, "task/") || text_after(name, "fdinfo/") ||
			  text_after(name, "map_files/");
	auto_close int found = open_in_root(subject->root, path, O_PATH | O_NOFOLLOW);
	if (!comes_late && (found >= 0 || is_of_dead_process))
		return 0;
	return refuse(err, "%s is open, and would not exist in time at a restore", path);
}

static int check_nameless(struct subject *subject, const struct subject_mount *mount,
			  const Criu__NamedFile *file, Criu__Nameless__Kind kind, struct error *err)
{
	const struct dump *dump = subject->dump;
	const char *path = file->path, *name = path_last(path);
	auto_close int folder =
		open_resolving(subject->root, arena_copy(subject->arena, path, name - path),
			       O_PATH | O_DIRECTORY, RESOLVE_IN_ROOT | RESOLVE_NO_SYMLINKS);
	bool stays_read_only = text_after(mount->entry.file_system_options, "ro") ||
			       (mount->entry.attributes & MOUNT_ATTR_RDONLY &&
				config_namespace(dump->plan->config, NAMESPACE_USER));

	if (strlen(name) > LONGEST_DELETED_NAME || (folder < 0 && folder != -ENOENT) ||
	    stays_read_only)
		return refuse(err,
			      "the deleted file %.300s is open, and could not be made again there",
			      path);
	/* CRIU's own link to it would go with the first restore, even with one that fails. */
	if (kind == CRIU__NAMELESS__KIND__HAS_ANOTHER_NAME && mount->origin != ORIGIN_TMPFS &&
	    dump->options->lossless)
		return refuse(err,
			      "%s is open, on the host's disk, and has only its other names left",
			      path);
	/* CRIU makes it anew as root, who may not write there, in a folder that may be gone by
	 * then. */
	if (mount->origin == ORIGIN_VOLUME && dump->kept)
		return refuse(err, "%s, in a volume, is in use, and has been deleted or replaced",
			      path);
	if (S_ISDIR(file->mode) && folder < 0)
		return would_lose(
			subject, err,
			"a process is in a deleted folder, and a restore would bring back %.*s above it",
			(int)(name - path), path);
	return 0;
}

static int check_watches(struct subject *subject, const Criu__Inotify *inotify, struct error *err)
{
	for (size_t i = 0; i < inotify->n_watches; i++) {
		const Criu__Watched *file = inotify->watches[i]->file;
		const struct subject_mount *mount = subject_mount(subject, file->mount);
		if (!file->path)
			return refuse(err,
				      "inotify watches a file that has no name in the container");
		/* The host's programs and time zones, which browsers watch, seldom change. */
		if (mount && mount->origin == ORIGIN_VOLUME &&
		    !(mount->entry.attributes & MOUNT_ATTR_RDONLY &&
		      text_is(mount->entry.point, "/usr")))
			return refuse(
				err,
				"inotify watches %s, in a volume, and would miss what changes there meanwhile",
				file->path);
	}
	return 0;
}

int obstacles_in_file(struct subject *subject, const Criu__File *file,
		      const Criu__Nameless *nameless, struct error *err)
{
	bool sleeps = subject->dump->kept;

	if (file->inotify && sleeps)
		return check_watches(subject, file->inotify, err);
	const Criu__NamedFile *named = file->named;
	const struct subject_mount *mount =
		named && named->has_mount ? subject_mount(subject, named->mount) : NULL;
	if (!mount)
		return 0;
	if (text_is(mount->entry.type, "proc"))
		return check_proc_file(subject, &mount->entry, named->path, nameless, err);
	if (nameless)
		return check_nameless(subject, mount, named, nameless->kind, err);
	if (sleeps && mount->origin == ORIGIN_VOLUME && S_ISFIFO(named->mode))
		return refuse(
			err,
			"the FIFO %s is open, in a volume, and its other end would see it close",
			named->path);
	return 0;
}
