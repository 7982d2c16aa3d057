#include "runtime/checkpoint/stage.h"

#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/path.h"
#include "runtime/linux/mount/calls.h"
#include "runtime/linux/namespaces.h"

/* Every host has this folder, CRIU has no use for it, and a user namespace's root can reach it. */
#define STAGE_PATH "/dev/shm"

void stage_close(struct stage *stage)
{
	for_each(tree, stage->trees)
		close_fd(tree);
}

const char *stage_path(struct arena *arena, size_t index)
{
	return arena_printf(arena, STAGE_PATH "/%zu", index);
}

const char *stage_add(struct arena *arena, struct stage *stage, int tree)
{
	*array_push(arena, &stage->trees) = tree;
	return stage_path(arena, stage->trees.count - 1);
}

static int attach(int tree, const char *path)
{
	struct stat status;

	if (fstat(tree, &status) < 0 ||
	    (S_ISDIR(status.st_mode) ? mkdir(path, 0700) : mknod(path, S_IFREG | 0600, 0)) < 0)
		return -1;
	return move_mount(tree, "", AT_FDCWD, path, MOVE_MOUNT_F_EMPTY_PATH);
}

int stage_enter(struct arena *arena, const struct stage *stage, struct error *err)
{
	if (unshare(CLONE_NEWNS) < 0 || mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) < 0)
		return fail(err, -errno, "make a mount namespace");
	if (mount("tmpfs", STAGE_PATH, "tmpfs", MS_NOSUID | MS_NODEV, "mode=711") < 0)
		return fail(err, -errno, "mount a private " STAGE_PATH);
	for (size_t i = 0; i < stage->trees.count; i++)
		if (attach(stage->trees.items[i], stage_path(arena, i)) < 0)
			return fail(err, -errno, "attach the source of a mount");
	return 0;
}

static int clone_here(const void *path, struct error *err)
{
	auto_close int source = open_resolving(AT_FDCWD, path, O_PATH, RESOLVE_NO_SYMLINKS);
	int tree = source < 0 ? source : mount_clone(source, false);

	return tree < 0 ? fail(err, tree, "take the mount %s", (const char *)path) : tree;
}

int stage_clone_from(int pidfd, const char *path, struct error *err)
{
	return open_in_namespaces(pidfd, CLONE_NEWNS, clone_here, path, err);
}
