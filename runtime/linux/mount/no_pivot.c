/*
 * Changes the root on a host that runs from its initramfs, which cannot be pivoted away from. The
 * old root stays in the namespace. While a whole procfs or sysfs is mounted anywhere in it, the
 * kernel lets a user namespace mount another one, which has no masks.
 */
#include <mntent.h>
#include <stdio.h>
#include <sys/mount.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "runtime/linux/mount/calls.h"
#include "runtime/linux/mount/steps.h"

#define LARGEST_TABLE (64 << 20)

/* A line of mountinfo, with the kernel's escapes left in. */
struct listed_mount {
	uint64_t id;
	uint64_t parent;
	const char *point;
	bool shows_kernel;
};
typedef ARRAY(struct listed_mount) listed_mounts;

static bool is_guarded_type(const char *type)
{
	return text_is(type, "proc") || text_is(type, "sysfs");
}

/* Sorted, so that a mount comes before those that it holds or hides. */
static int list_points(struct arena *arena, string_list *all, string_list *guarded)
{
	FILE *table = setmntent("/proc/self/mounts", "re");

	if (!table)
		return or_errno(-1);
	for (const struct mntent *entry; (entry = getmntent(table));) {
		const char *point = arena_string(arena, entry->mnt_dir);
		if (!text_is(point, "/"))
			*array_push(arena, all) = point;
		if (is_guarded_type(entry->mnt_type))
			*array_push(arena, guarded) = point;
	}
	int result = ferror(table) ? -EIO : 0;
	endmntent(table);
	string_list_sort(all);
	return result;
}

/* Nothing that is done to it then reaches the host, nor do the host's later mounts reach it. */
static int open_privately(const char *point)
{
	auto_close int tree = open_resolving(AT_FDCWD, point, O_PATH, RESOLVE_NO_SYMLINKS);
	int result = tree < 0 ? tree : mount_set_propagation(tree, MS_PRIVATE | MS_REC);

	return result < 0 ? result : take_fd(&tree);
}

/* From the folder /proc/self/fd. What fails here is found by check_old_root(). */
static void clear_old_root(const struct rootfs *rootfs, const string_list *all,
			   const string_list *guarded)
{
	for_each(point, *all) {
		auto_close int tree = open_privately(*point);
		/* A shared mount beneath this one would carry the unmount to the host. */
		if (tree >= 0 && !(rootfs->plan->propagation & MS_SHARED))
			umount2(arena_printf(rootfs->arena, "%d", tree), MNT_DETACH);
	}
	/* A user namespace cannot unmount what it inherited, but a covered one counts as gone. */
	for_each(point, *guarded) {
		auto_close int tree = open_privately(*point);
		if (tree >= 0)
			mount("tmpfs", arena_printf(rootfs->arena, "%d", tree), "tmpfs", MS_RDONLY,
			      NULL);
	}
}

/* "ID PARENT MAJOR:MINOR ROOT POINT OPTIONS [TAG...] - TYPE SOURCE OPTIONS" */
static int list_mounts(struct arena *arena, int mountinfo, listed_mounts *mounts)
{
	auto_buffer struct buffer text = {};
	int result = read_all(mountinfo, LARGEST_TABLE, &text);

	for (char *rest = text.bytes, *line;
	     result == 0 && (line = strsep(&rest, "\n")) && *line;) {
		const string_list words = split_words(arena, line);
		char *type = strstr(line, " - ");
		if (words.count < 5 || !type)
			return -EBADMSG;
		type += strlen(" - ");
		*array_push(arena, mounts) = (struct listed_mount){
			strtoull(words.items[0], NULL, 10), strtoull(words.items[1], NULL, 10),
			words.items[4],
			text_is(words.items[3], "/") && is_guarded_type(strsep(&type, " "))};
	}
	return result;
}

static bool is_covered(const listed_mounts *mounts, const struct listed_mount *below)
{
	for_each(other, *mounts)
		if (other->parent == below->id && text_is(other->point, below->point))
			return true;
	return false;
}

static bool lies_within(const listed_mounts *mounts, uint64_t id, uint64_t top)
{
	for_each(entry, *mounts)
		if (entry->id == id && entry->parent != id)
			return entry->parent == top || lies_within(mounts, entry->parent, top);
	return false;
}

static int check_old_root(const struct rootfs *rootfs, int mountinfo, struct error *err)
{
	listed_mounts mounts = {};
	int result = list_mounts(rootfs->arena, mountinfo, &mounts);

	if (result < 0)
		return fail(err, result, "list the host's mounts");
	for_each(entry, mounts)
		if (entry->shows_kernel && !is_covered(&mounts, entry) &&
		    !lies_within(&mounts, entry->id, rootfs->top.mount))
			return refuse(
				err,
				"--no-pivot: the host's procfs or sysfs on %s can be neither unmounted nor covered",
				entry->point);
	return 0;
}

int move_over_old_root(const struct rootfs *rootfs, struct error *err)
{
	string_list points = {}, guarded = {};
	auto_close int mountinfo = open_at(AT_FDCWD, "/proc/self/mountinfo", O_RDONLY);
	int result = mountinfo < 0 ? mountinfo : list_points(rootfs->arena, &points, &guarded);

	if (result < 0)
		return fail(err, result, "list the host's mounts");
	/* Until the chroot, an absolute path still starts in the old root, beneath the new one. */
	if (mount(NULL, "/", NULL, MS_PRIVATE, NULL) < 0 || fchdir(rootfs->root) < 0 ||
	    mount(".", "/", NULL, MS_MOVE, NULL) < 0 || chdir("/proc/self/fd") < 0)
		return fail(err, -errno, "move it over the host's");
	clear_old_root(rootfs, &points, &guarded);
	if (check_old_root(rootfs, mountinfo, err) < 0)
		return err->code;
	return fchdir(rootfs->root) < 0 || chroot(".") < 0 ? fail(err, -errno, "enter it") : 0;
}
