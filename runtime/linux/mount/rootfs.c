#include "runtime/linux/mount/rootfs.h"

#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "runtime/linux/mount/steps.h"

/* A quarter of the usual limit on descriptors. */
#define MANY_MOUNTS 256

/* Volumes may share with the host, but pivot_root() refuses a root whose parent does. */
static int share_all_but_root(int folder)
{
	auto_close int at = open_at(folder, ".", O_PATH);

	for (int depth = 0; at >= 0 && depth < PATH_MAX && !is_mount_point(at, ""); depth++) {
		auto_close int below = at;
		at = open_at(below, "..", O_PATH);
	}
	return at < 0 ? at : mount_set_propagation(at, MS_SLAVE);
}

int rootfs_open(struct rootfs *rootfs, struct error *err)
{
	const struct filesystem_plan *plan = rootfs->plan;
	int result = 0;

	rootfs->root = rootfs->scratch = -1;
	rootfs->folder = open_resolving(AT_FDCWD, plan->root, O_PATH | O_DIRECTORY,
					plan->hardened ? RESOLVE_NO_SYMLINKS : 0);
	if (rootfs->folder < 0)
		return fail(err, rootfs->folder, "open the root file system %s", plan->root);
	if (!plan->has_namespace)
		return 0;
	if (plan->propagation & MS_SHARED)
		result = share_all_but_root(rootfs->folder);
	else if (plan->propagation == (MS_PRIVATE | MS_REC))
		result = or_errno(mount(NULL, "/", NULL, MS_PRIVATE | MS_REC, NULL));
	else
		result = or_errno(mount(NULL, "/", NULL, MS_SLAVE | MS_REC, NULL));
	return result < 0 ? fail(err, result, "keep mounts from spreading to the host") : 0;
}

/* Only the top of the tree stays writable for now, to take the mount points. */
static int harden_image(int tree, bool readonly)
{
	struct mount_attributes all = {.set = MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV};
	struct statvfs status;

	if (fstatvfs(tree, &status) < 0)
		return or_errno(-1);
	all.set |= readonly ? MOUNT_ATTR_RDONLY : 0;
	int result = mount_set_attributes(tree, all, true);
	if (result < 0 || !readonly || status.f_flag & ST_RDONLY)
		return result;
	return mount_set_attributes(tree, (struct mount_attributes){.clear = MOUNT_ATTR_RDONLY},
				    false);
}

static int mount_root(struct rootfs *rootfs, struct error *err)
{
	const struct filesystem_plan *plan = rootfs->plan;
	const struct mount_step *own = plan->root_mount;

	if (own && mount_await_network(rootfs, own->type, err) < 0)
		return err->code;
	int result = rootfs->root =
		own ? mount_new(&(struct file_system){own->type, own->source, own->parameters}, err)
		    : mount_clone(rootfs->folder, true);

	if (result < 0 && own)
		return fail_within(err, "mount the root file system");
	if (result >= 0 && plan->hardened)
		result = harden_image(rootfs->root, plan->readonly);
	if (result < 0)
		return fail(err, result, "bind the root file system %s", plan->root);

	/* A tree must be attached to be bound from, and beneath the root nobody sees it. */
	result = scratch_make(rootfs, err);
	if (result < 0)
		return result;
	if (rootfs->scratch >= 0)
		result = mount_attach(rootfs->scratch, rootfs->folder);
	if (result == 0)
		result = mount_attach(rootfs->root, rootfs->folder);
	if (result == 0)
		result = place_of(rootfs->root, "", &rootfs->top);
	if (result == 0 && (!plan->has_namespace || plan->propagation & MS_SHARED))
		result = mount_set_propagation(rootfs->root, MS_SLAVE | MS_REC);
	if (result == 0 && !(plan->propagation & MS_SLAVE))
		result = mount_set_propagation(rootfs->root, MS_PRIVATE);
	return result < 0 ? fail(err, result, "mount the root file system %s", plan->root) : 0;
}

/* Through such a link, an image could choose what is taken for the kernel's own files. */
static int refuse_system_links(int root, struct error *err)
{
	static const char *const system_folders[] = {"proc", "sys", "dev"};
	struct stat status;

	for_each_in_array(name, system_folders)
		if (fstatat(root, *name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
		    S_ISLNK(status.st_mode))
			return refuse(err, "/%s in the root file system is a symbolic link", *name);
	return 0;
}

int rootfs_populate(struct rootfs *rootfs, struct error *err)
{
	struct rlimit *usual = &rootfs->usual_limit;

	/* Each mount may hold a descriptor until the tree is complete. */
	if (rootfs->plan->mounts.count >= MANY_MOUNTS) {
		/* From then on, the parent changes our limits no more. */
		if (rootfs->services.enter_cgroup(rootfs->services.context, err) < 0)
			return err->code;
		if (getrlimit(RLIMIT_NOFILE, usual) < 0 ||
		    setrlimit(RLIMIT_NOFILE, &(struct rlimit){usual->rlim_max, usual->rlim_max}) <
			    0)
			return fail(err, -errno, "lift the limit on descriptors");
	}

	int result = bind_clone_sources(rootfs, err) ?: mount_root(rootfs, err) ?: refuse_system_links(rootfs->root, err);
	for (size_t i = 0; result == 0 && i < rootfs->plan->mounts.count; i++)
		result = mount_apply(rootfs, i, err);
	return result ?: devices_make(rootfs, err) ?: scratch_show_holder(rootfs, err);
}

int rootfs_restrict(struct rootfs *rootfs, const struct oci_linux *os, struct error *err)
{
	int result = paths_make_readonly(rootfs, &os->readonly_paths, err)
			     ?: paths_mask(rootfs, &os->masked_paths, err);

	if (result < 0)
		return result;
	for_each(tree, rootfs->readonly_later) {
		result = result ?: mount_make_readonly(*tree, false);
		close_fd(tree);
	}
	if (rootfs->usual_limit.rlim_max && setrlimit(RLIMIT_NOFILE, &rootfs->usual_limit) < 0)
		return fail(err, -errno, "restore the limit on descriptors");
	if (result == 0 && rootfs->plan->readonly)
		result = mount_make_readonly(rootfs->root, false);
	return result < 0 ? fail(err, result, "make the root file system read-only") : 0;
}

/* With the old root stacked on the new one, no folder is needed to put it in. */
static int pivot(const struct rootfs *rootfs)
{
	auto_close int old_root = open_at(AT_FDCWD, "/", O_PATH | O_DIRECTORY);
	bool shared = rootfs->plan->propagation & MS_SHARED;

	if (old_root < 0)
		return old_root;
	/* Neither the call nor the unmount may reach the host through a shared mount. */
	if ((shared && mount(NULL, "/", NULL, MS_SLAVE, NULL) < 0) ||
	    syscall(SYS_pivot_root, ".", ".") < 0 || fchdir(old_root) < 0 ||
	    (shared && mount(NULL, ".", NULL, MS_SLAVE | MS_REC, NULL) < 0))
		return or_errno(-1);
	return or_errno(umount2(".", MNT_DETACH));
}

int rootfs_enter(struct rootfs *rootfs, struct error *err)
{
	const struct filesystem_plan *plan = rootfs->plan;
	int result = or_errno(fchdir(rootfs->root));

	close_fd(&rootfs->folder);
	close_fd(&rootfs->scratch);
	if (result == 0 && !plan->has_namespace)
		result = or_errno(chroot("."));
	else if (result == 0 && !plan->no_pivot)
		result = pivot(rootfs);
	else if (result == 0 && move_over_old_root(rootfs, err) < 0)
		return fail_within(err, "change the root to %s", plan->root);
	if (result == 0)
		result = or_errno(chdir("/"));
	if (result == 0 && plan->propagation && plan->propagation != (MS_PRIVATE | MS_REC))
		result = mount_set_propagation(rootfs->root, plan->propagation);
	close_fd(&rootfs->root);
	return result < 0 ? fail(err, result, "change the root to %s", plan->root) : 0;
}

int rootfs_mount_id(const char *path, uint64_t *id)
{
	struct place place = {};
	int result = place_of(AT_FDCWD, path, &place);

	*id = place.mount;
	return result;
}

int rootfs_uncover(const char *path, uint64_t id, struct error *err)
{
	uint64_t present;

	if (rootfs_mount_id(path, &present) < 0 || present == id)
		return 0;
	if (umount2(path, MNT_DETACH | UMOUNT_NOFOLLOW) < 0 && errno != EINVAL)
		return fail(err, -errno, "unmount %s", path);
	return 0;
}
