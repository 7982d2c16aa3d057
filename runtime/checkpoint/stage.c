#include "runtime/checkpoint/stage.h"

#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/path.h"
#include "runtime/linux/mount/calls.h"
#include "runtime/linux/namespaces.h"

#define READ_ONLY (MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV)

void stage_close(struct stage *stage)
{
	for_each(mount, stage->mounts)
		close_fd(&mount->tree);
}

const char *stage_path(struct arena *arena, size_t index)
{
	return arena_printf(arena, STAGE_PATH "/%zu", index);
}

void stage_put(struct arena *arena, struct stage *stage, int tree, const char *path)
{
	*array_push(arena, &stage->mounts) = (struct staged){tree, path};
}

const char *stage_add(struct arena *arena, struct stage *stage, int tree)
{
	const char *path = stage_path(arena, stage->mounts.count);

	stage_put(arena, stage, tree, path);
	return path;
}

int stage_read_only(struct arena *arena, struct stage *stage, const char *path, const char *place,
		    struct error *err)
{
	auto_close int source = open_at(AT_FDCWD, path, O_PATH);
	int tree = source < 0 ? source : mount_clone(source, false);

	stage_put(arena, stage, tree, place);
	/* Private, or a mount in it would show on the host. */
	int result = tree < 0 ? tree : mount_set_propagation(tree, MS_PRIVATE);
	result = result ?: mount_set_attributes(tree, (struct mount_attributes){READ_ONLY}, false);
	return result < 0 ? fail(err, result, "show %s to CRIU", path) : 0;
}

int stage_new_folder(struct arena *arena, struct stage *stage, const char *path, struct error *err)
{
	const string_list parameters = {(const char *[]){"mode=755"}, 1};
	int tree = mount_new(&(struct file_system){"tmpfs", "tmpfs", parameters}, err);

	stage_put(arena, stage, tree, path);
	return tree;
}

static int attach(int top, const struct staged *mount)
{
	struct stat status = {.st_mode = S_IFDIR};

	if (mount->tree != STAGE_EMPTY_FOLDER && fstat(mount->tree, &status) < 0)
		return or_errno(-1);
	auto_close int point = make_in_root(top, mount->path + strlen(STAGE_PATH),
					    S_ISDIR(status.st_mode) ? S_IFDIR : S_IFREG);
	if (point < 0)
		return point;
	return mount->tree == STAGE_EMPTY_FOLDER ? 0 : mount_attach(mount->tree, point);
}

int stage_enter(const struct stage *stage, struct error *err)
{
	int result = 0;

	if (unshare(CLONE_NEWNS) < 0 || mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) < 0)
		return fail(err, -errno, "make a mount namespace");
	if (mount("tmpfs", STAGE_PATH, "tmpfs", MS_NOSUID | MS_NODEV, "mode=711") < 0)
		return fail(err, -errno, "mount a private " STAGE_PATH);
	auto_close int top = open_at(AT_FDCWD, STAGE_PATH, O_PATH);
	mode_t mask = umask(0022);
	for_each(mount, stage->mounts)
		result = result ?: attach(top, mount);
	umask(mask);
	/* The root of tar's jail is a folder of it. */
	result = result ?: mount_make_readonly(top, false);
	return result < 0 ? fail(err, result, "attach the source of a mount") : 0;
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
