/* linux.readonlyPaths and linux.maskedPaths. A path that does not exist needs neither. */
#include <sys/mount.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/path.h"
#include "runtime/linux/mount/calls.h"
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

/* What covers files and what covers folders, each opened when first needed. */
struct covers {
	int null;
	int empty;
};

static int cover_with(int source, int target, struct error *err)
{
	auto_close int tree = mount_bind(source, target, false);

	return tree < 0 ? fail(err, tree, "cover it") : 0;
}

static int cover_file(const struct rootfs *rootfs, struct covers *covers, int target,
		      struct error *err)
{
	if (covers->null < 0)
		covers->null = open_real_null(rootfs->root, O_PATH, err);
	return covers->null < 0 ? covers->null : cover_with(covers->null, target, err);
}

/* One tmpfs serves them all: each further one costs a start, and a restore far more. */
static int cover_folder(const struct rootfs *rootfs, struct covers *covers, int target,
			struct error *err)
{
	const struct file_system empty = {"tmpfs", "tmpfs", .label = rootfs->plan->label,
					  .readonly = true, .attributes = MOUNT_ATTR_RDONLY};

	if (covers->empty >= 0)
		return cover_with(covers->empty, target, err);
	covers->empty = mount_new(&empty, err);
	if (covers->empty < 0)
		return covers->empty;
	int result = mount_attach(covers->empty, target);
	return result < 0 ? fail(err, result, "cover it") : 0;
}

static int mask(const struct rootfs *rootfs, struct covers *covers, const char *path,
		struct error *err)
{
	auto_close int target = open_in_root(rootfs->root, path, O_PATH);
	struct stat status;

	if (is_absent(target))
		return 0;
	if (target < 0 || fstat(target, &status) < 0)
		return fail(err, target < 0 ? target : -errno, "find it");
	return S_ISDIR(status.st_mode) ? cover_folder(rootfs, covers, target, err)
				       : cover_file(rootfs, covers, target, err);
}

int paths_mask(struct rootfs *rootfs, const string_list *paths, struct error *err)
{
	struct covers covers = {-1, -1};
	int result = 0;

	for_each(path, *paths)
		if (result == 0 && mask(rootfs, &covers, *path, err) < 0)
			result = fail_within(err, "mask %s", *path);
	close_fd(&covers.null);
	close_fd(&covers.empty);
	return result;
}
