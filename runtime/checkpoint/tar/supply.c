#include <dlfcn.h>
#include <gnu/libc-version.h>
#include <sched.h>
#include <sys/auxv.h>
#include <sys/mount.h>

#include "base/file.h"
#include "base/path.h"
#include "base/process.h"
#include "base/program.h"
#include "runtime/checkpoint/subject.h"
#include "runtime/checkpoint/tar/tar.h"
#include "runtime/linux/mount/calls.h"
#include "runtime/linux/namespaces.h"

#define TMPFS_ROOT_INODE 1

int tar_supply(struct arena *arena, struct stage *stage, struct error *err)
{
	static const char *const programs[] = {"tar", "gzip"};
	const char *wrapper;
	Dl_info loader, libc;

	if (companion_find(arena, "runcage-tar", &wrapper, err) < 0 ||
	    stage_read_only(arena, stage, wrapper, TAR_FOLDER "/tar", err) < 0)
		return err->code;
	for_each_in_array(name, programs) {
		const char *path = program_find(arena, *name);
		if (!path)
			return fail_saying(err, -ENOEXEC, "CRIU needs %s, which is missing", *name);
		if (stage_read_only(arena, stage, path,
				    arena_printf(arena, TAR_ROOT "/bin/%s", *name), err) < 0)
			return err->code;
	}
	/* They are the host's programs, so their libraries lie beside this one's libc. */
	if (!dladdr((void *)getauxval(AT_BASE), &loader) || !dladdr(gnu_get_libc_version(), &libc))
		return fail(err, -ENOEXEC, "find the libraries for tar");
	const char *shared[] = {
		arena_copy(arena, libc.dli_fname, path_last(libc.dli_fname) - libc.dli_fname),
		loader.dli_fname};
	for_each_in_array(path, shared)
		if (stage_read_only(arena, stage, *path, arena_printf(arena, TAR_ROOT "%s", *path),
				    err) < 0)
			return err->code;
	stage_put(arena, stage, STAGE_EMPTY_FOLDER, TAR_ROOT TAR_TREE);
	return 0;
}

static int open_if_uncovered(const struct mount_entry *entry)
{
	auto_close int top = open_resolving(AT_FDCWD, entry->point, O_PATH, RESOLVE_NO_SYMLINKS);
	struct stat status;

	if (fstat(top, &status) < 0 || status.st_dev != entry->device ||
	    status.st_ino != TMPFS_ROOT_INODE)
		return -ENOENT;
	return take_fd(&top);
}

/* Of the mounts on the way to `point`. */
static bool unmount_deepest(const char *point)
{
	auto_arena struct arena arena = {};

	for (char *path = arena_string(&arena, point); *path == '/'; *strrchr(path, '/') = '\0')
		if (umount2(path, MNT_DETACH | UMOUNT_NOFOLLOW) == 0)
			return true;
	return false;
}

/* Whatever covers a mount is unmounted first, in a copy of the container's namespace. */
static int clone_tmpfs(const void *context, struct error *err)
{
	const struct mount_entry *entry = context;
	auto_close int top = open_if_uncovered(entry);

	if (top < 0 &&
	    (unshare(CLONE_NEWNS) < 0 || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0))
		return fail(err, -errno, "copy the container's mounts");
	while (top < 0 && unmount_deepest(entry->point))
		top = open_if_uncovered(entry);
	int tree = top < 0 ? top : mount_clone(top, false);
	return tree < 0 ? fail(err, tree, "reach the tmpfs on %s", entry->point) : tree;
}

/*
 * The descriptor that CRIU gives tar will not do: its ".." may lead to the container's volumes, and
 * its devices open. A process can have a mount namespace, and in it a tmpfs, of its own.
 */
int tar_supply_trees(const struct subject *subject, struct error *err)
{
	struct arena *arena = subject->arena;
	int flags = CLONE_NEWNS | plan_user_flag(subject->dump->plan);
	ARRAY(uint64_t) namespaces = {}, devices = {};

	for_each(mount, subject->mounts)
		if (mount->outside >= 0)
			*array_push(arena, &devices) = mount->entry.device;
	for_each(pid, subject->processes) {
		mount_table table = {};
		struct stat namespace;
		if (stat(arena_printf(arena, "/proc/%d/ns/mnt", *pid), &namespace) < 0 ||
		    array_has(namespaces, namespace.st_ino))
			continue;
		*array_push(arena, &namespaces) = namespace.st_ino;
		if (mount_table_read(arena, *pid, &table, err) < 0)
			return err->code;
		auto_close int process = process_open_pid(*pid);
		for_each(entry, table) {
			if (!text_is(entry->type, "tmpfs") || !text_is(entry->root, "/") ||
			    array_has(devices, entry->device))
				continue;
			*array_push(arena, &devices) = entry->device;
			int tree = open_in_namespaces(process, flags, clone_tmpfs, entry, err);
			if (tree < 0)
				return tree;
			stage_put(arena, &subject->request->call.stage, tree,
				  arena_printf(arena, TAR_TREES "/%ju", (uintmax_t)entry->device));
		}
	}
	return 0;
}
