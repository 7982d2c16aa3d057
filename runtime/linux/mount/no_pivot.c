/*
 * Changes the root on a host that runs from its initramfs, which cannot be pivoted away from. The
 * old root stays in the namespace. While a whole procfs or sysfs is mounted anywhere in it, the
 * kernel lets a user namespace mount another one, which has no masks.
 */
#include <sys/mount.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "runtime/linux/mount/steps.h"
#include "runtime/linux/mount/table.h"

static bool is_guarded_type(const char *type)
{
	return text_is(type, "proc") || text_is(type, "sysfs");
}

/* Nothing that is done to it then reaches the host, nor do the host's later mounts reach it. */
static int open_privately(const char *point)
{
	auto_close int tree = open_resolving(AT_FDCWD, point, O_PATH, RESOLVE_NO_SYMLINKS);
	int result = tree < 0 ? tree : mount_set_propagation(tree, MS_PRIVATE | MS_REC);

	return result < 0 ? result : take_fd(&tree);
}

/* From the folder /proc/self/fd. What fails here is found by the caller. */
static void clear_old_root(const struct rootfs *rootfs, const mount_table *mounts)
{
	string_list points = {};

	for_each(entry, *mounts)
		if (!text_is(entry->point, "/"))
			*array_push(rootfs->arena, &points) = entry->point;
	/* So that a mount comes before those that it holds or hides. */
	string_list_sort(&points);
	for_each(point, points) {
		auto_close int tree = open_privately(*point);

		/* A shared mount beneath this one would carry the unmount to the host. */
		if (tree >= 0 && !(rootfs->plan->propagation & MS_SHARED))
			umount2(arena_printf(rootfs->arena, "%d", tree), MNT_DETACH);
	}
	/* A user namespace cannot unmount what it inherited, but a covered one counts as gone. */
	for_each(entry, *mounts) {
		auto_close int tree =
			is_guarded_type(entry->type) ? open_privately(entry->point) : -1;

		if (tree >= 0)
			mount("tmpfs", arena_printf(rootfs->arena, "%d", tree), "tmpfs", MS_RDONLY,
			      NULL);
	}
}

static bool is_covered(const mount_table *mounts, const struct mount_entry *below)
{
	for_each(other, *mounts)
		if (other->parent == below->id && text_is(other->point, below->point))
			return true;
	return false;
}

static bool lies_within(const mount_table *mounts, uint64_t id, uint64_t top)
{
	for_each(entry, *mounts)
		if (entry->id == id && entry->parent != id)
			return entry->parent == top || lies_within(mounts, entry->parent, top);
	return false;
}

int move_over_old_root(const struct rootfs *rootfs, struct error *err)
{
	mount_table mounts = {};
	auto_close int mountinfo = open_at(AT_FDCWD, "/proc/self/mountinfo", O_RDONLY);
	int result =
		mountinfo < 0 ? mountinfo : mount_table_read_fd(rootfs->arena, mountinfo, &mounts);

	if (result < 0)
		return fail(err, result, "list the host's mounts");
	/* Until the chroot, an absolute path still starts in the old root, beneath the new one. */
	if (mount(NULL, "/", NULL, MS_PRIVATE, NULL) < 0 || fchdir(rootfs->root) < 0 ||
	    mount(".", "/", NULL, MS_MOVE, NULL) < 0 || chdir("/proc/self/fd") < 0)
		return fail(err, -errno, "move it over the host's");
	clear_old_root(rootfs, &mounts);

	/* Fails closed: what is left in the old root has to be harmless. */
	mounts = (mount_table){};
	result = mount_table_read_fd(rootfs->arena, mountinfo, &mounts);
	if (result < 0)
		return fail(err, result, "list the host's mounts");
	for_each(entry, mounts)
		if (is_guarded_type(entry->type) && text_is(entry->root, "/") &&
		    !is_covered(&mounts, entry) &&
		    !lies_within(&mounts, entry->id, rootfs->top.mount))
			return refuse(
				err,
				"--no-pivot: the host's procfs or sysfs on %s can be neither unmounted nor covered",
				entry->point);
	return fchdir(rootfs->root) < 0 || chroot(".") < 0 ? fail(err, -errno, "enter it") : 0;
}
