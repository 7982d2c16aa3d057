/* The device nodes and links of /dev. */
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "runtime/linux/mount/steps.h"

static const struct {
	const char *name;
	const char *target;
} standard_links[] = {
	{"fd", "/proc/self/fd"},       {"stdin", "/proc/self/fd/0"}, {"stdout", "/proc/self/fd/1"},
	{"stderr", "/proc/self/fd/2"}, {"ptmx", "pts/ptmx"},
};

static bool is_device(const struct stat *status, const struct device_step *step)
{
	return (status->st_mode & S_IFMT) == (step->mode & S_IFMT) &&
	       (S_ISFIFO(step->mode) || status->st_rdev == step->number);
}

static int bind_node(int folder, const char *name, const struct device_step *step)
{
	auto_close int source = open_at(AT_FDCWD, step->path, O_PATH);
	struct stat status;

	if (source < 0)
		return source;
	if (fstat(source, &status) < 0 || !is_device(&status, step))
		return -ENODEV;
	if (mknodat(folder, name, S_IFREG | 0644, 0) < 0 && errno != EEXIST)
		return or_errno(-1);
	auto_close int target = open_resolving(folder, name, O_PATH, RESOLVE_NO_SYMLINKS);
	auto_close int tree = target < 0 ? target : mount_bind(source, target, false);
	return tree < 0 ? tree : 0;
}

static int set_owner(int folder, const char *name, const struct device_step *step)
{
	auto_close int node = open_resolving(folder, name, O_PATH, RESOLVE_NO_SYMLINKS);
	struct stat status;

	if (node < 0)
		return node;
	if (fstat(node, &status) < 0 || !is_device(&status, step))
		return -EEXIST;
	return or_errno(fchownat(node, "", step->uid, step->gid, AT_EMPTY_PATH));
}

bool is_mount_point(int folder, const char *name)
{
	struct statx status;

	return statx(folder, name, AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW, 0, &status) == 0 &&
	       status.stx_attributes & STATX_ATTR_MOUNT_ROOT;
}

static int make_node(const struct rootfs *rootfs, int folder, const struct device_step *step)
{
	const char *name = path_last(step->path);
	int result = rootfs->in_user_namespace && !S_ISFIFO(step->mode)
			     ? -EPERM
			     : or_errno(mknodat(folder, name, step->mode, step->number));
	struct stat status;

	if (result == 0)
		return step->uid || step->gid ? set_owner(folder, name, step) : 0;
	if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
		return result == -EPERM ? bind_node(folder, name, step) : result;
	/* A mount takes the device's place, as one of /dev/urandom on /dev/random is meant to. */
	if (is_device(&status, step) || is_mount_point(folder, name))
		return 0;
	/* An empty file is the mount point of an earlier run. */
	return S_ISREG(status.st_mode) && status.st_size == 0 ? bind_node(folder, name, step)
							      : -EEXIST;
}

int devices_make(struct rootfs *rootfs, struct error *err)
{
	auto_close int dev = -1;

	if (rootfs->plan->fills_dev) {
		if (mkdirat(rootfs->root, "dev", 0755) < 0 && errno != EEXIST)
			return fail(err, -errno, "make /dev");
		dev = open_resolving(rootfs->root, "dev", O_PATH | O_DIRECTORY,
				     RESOLVE_NO_SYMLINKS);
		if (dev < 0)
			return fail(err, dev, "open /dev");
	}
	for_each(step, rootfs->plan->devices) {
		char *parent =
			arena_copy(rootfs->arena, step->path, path_last(step->path) - step->path);
		bool in_dev = dev >= 0 && text_is(parent, "/dev/");
		auto_close int other = in_dev ? -1 : make_in_root(rootfs->root, parent, S_IFDIR);
		int folder = in_dev ? dev : other;
		int result = folder < 0 ? folder : make_node(rootfs, folder, step);

		if (result == -EEXIST)
			return refuse(err, "make the device %s: another file is in its place",
				      step->path);
		if (result < 0)
			return fail(err, result, "make the device %s", step->path);
	}
	if (dev < 0)
		return 0;
	auto_close int kcore = open_in_root(rootfs->root, "/proc/kcore", O_PATH);
	for_each_in_array(link, standard_links)
		if (symlinkat(link->target, dev, link->name) < 0 && errno != EEXIST)
			return fail(err, -errno, "make the link /dev/%s", link->name);
	if (kcore >= 0 && symlinkat("/proc/kcore", dev, "core") < 0 && errno != EEXIST)
		return fail(err, -errno, "make the link /dev/core");
	return 0;
}
