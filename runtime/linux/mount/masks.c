/* linux.readonlyPaths and linux.maskedPaths. A path that does not exist needs neither. */
#include <sys/mount.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/path.h"
#include "runtime/linux/mount/steps.h"
#include "runtime/linux/streams.h"

static bool is_absent(int result)
{
	return result == -ENOENT || result == -ENOTDIR;
}

static int make_readonly(struct rootfs *rootfs, const char *path)
{
	auto_close int target = open_in_root(rootfs->root, path, O_PATH);

	if (target < 0)
		return is_absent(target) ? 0 : target;
	/* Binding the root would leave the bind behind when the process moves in. */
	if (text_is(path_clean(rootfs->arena, path), "/"))
		return mount_make_readonly(target, false);
	auto_close int tree = mount_bind(target, target, true);
	return tree < 0 ? tree : mount_make_readonly(tree, rootfs->plan->hardened);
}

int paths_make_readonly(struct rootfs *rootfs, const string_list *paths, struct error *err)
{
	for_each(path, *paths) {
		int result = make_readonly(rootfs, *path);
		if (result < 0)
			return fail(err, result, "make %s read-only", *path);
	}
	return 0;
}

/* Returns the read-only tmpfs that covers it. */
static int cover_with_new(const struct rootfs *rootfs, int target, struct error *err)
{
	const struct file_system empty = {"tmpfs", "tmpfs", .label = rootfs->plan->label,
					  .readonly = true, .attributes = MOUNT_ATTR_RDONLY};
	auto_close int tree = mount_new(&empty, err);

	if (tree < 0)
		return tree;
	int result = mount_attach(tree, target);
	return result < 0 ? fail(err, result, "cover it") : take_fd(&tree);
}

int paths_mask(struct rootfs *rootfs, const string_list *paths, struct error *err)
{
	/* One tmpfs serves all folders: each further one costs a start, and a restore far more. */
	auto_close int null = -1, empty = -1;

	for_each(path, *paths) {
		auto_close int target = open_in_root(rootfs->root, *path, O_PATH);
		struct stat status;

		if (is_absent(target))
			continue;
		if (target < 0 || fstat(target, &status) < 0)
			return fail(err, target < 0 ? target : -errno, "mask %s: find it", *path);
		bool is_folder = S_ISDIR(status.st_mode);
		if (is_folder && empty < 0) {
			empty = cover_with_new(rootfs, target, err);
			if (empty < 0)
				return fail_within(err, "mask %s", *path);
			continue;
		}
		if (!is_folder && null < 0)
			null = open_real_null(rootfs->root, O_PATH, err);
		if (!is_folder && null < 0)
			return fail_within(err, "mask %s", *path);
		auto_close int tree = mount_bind(is_folder ? empty : null, target, false);
		if (tree < 0)
			return fail(err, tree, "mask %s: cover it", *path);
	}
	return 0;
}
