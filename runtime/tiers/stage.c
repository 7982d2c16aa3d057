#include "runtime/tiers/stage.h"

#include <sys/mount.h>
#include <sys/statvfs.h>

#include "base/file.h"
#include "base/path.h"
#include "runtime/linux/mount/calls.h"

int stage_take_along(struct child *child, int source)
{
	int tree = source < 0 ? source : mount_clone(source, true);

	if (tree < 0)
		return tree;
	child->tier_files.fds[child->tier_files.count++] = tree;
	return mount_set_propagation(tree, MS_PRIVATE | MS_REC);
}

int stage_mount_new(int dir, const char *path, const char *type, const char *parameters,
		    struct error *err)
{
	auto_arena struct arena arena = {};
	const struct file_system system = {type, type, split_words(&arena, parameters),
					   .attributes = MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV};
	auto_close int tree = mount_new(&system, err);

	if (tree < 0)
		return tree;
	auto_close int target = dir == AT_FDCWD ? open_at(dir, path, O_PATH | O_DIRECTORY)
						: make_in_root(dir, path, S_IFDIR);
	int result = target < 0 ? target : mount_attach(tree, target);
	return result < 0 ? fail(err, result, "mount %s for the tier's kernel", path)
			  : take_fd(&tree);
}

int stage_attach(int stage, int tree, const char *path)
{
	struct stat about;

	if (fstat(tree, &about) < 0)
		return or_errno(-1);
	auto_close int target =
		make_in_root(stage, path, S_ISDIR(about.st_mode) ? S_IFDIR : S_IFREG);
	return target < 0 ? target : mount_attach(tree, target);
}

int stage_show(int stage, int source, const char *path)
{
	auto_close int tree = mount_clone(source, true);

	return tree < 0 ? tree : stage_attach(stage, tree, path);
}

int stage_show_mount(struct arena *arena, int stage, int root, const char *destination,
		     const char *path, struct oci_mount *mount)
{
	auto_close int source = open_in_root(root, destination, O_PATH);
	struct statvfs flags;

	if (source < 0 || fstatvfs(source, &flags) < 0)
		return source < 0 ? source : or_errno(-1);
	*mount = (struct oci_mount){destination, "bind"};
	*array_push(arena, &mount->options) = "rbind";
	*array_push(arena, &mount->options) = flags.f_flag & ST_RDONLY ? "ro" : "rw";
	*array_push(arena, &mount->options) = flags.f_flag & ST_NOEXEC ? "noexec" : "exec";
	return stage_show(stage, source, path);
}

int stage_cover(int root, struct error *err)
{
	auto_close int top = open_at(AT_FDCWD, "/", O_PATH | O_DIRECTORY);
	auto_close int cover = top < 0 ? top : mount_bind(root, top, true);

	return cover < 0 ? fail(err, cover, "show engines the container's root") : 0;
}

int stage_uncover(struct error *err)
{
	if (unshare(CLONE_NEWNS) < 0 || mount(NULL, "/", NULL, MS_SLAVE | MS_REC, NULL) < 0 ||
	    umount2("/", MNT_DETACH) < 0)
		return fail(err, -errno, "uncover the root for the tier's kernel");
	return 0;
}
