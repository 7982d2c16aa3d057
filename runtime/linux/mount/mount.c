/* One entry of the config's mounts: its mount point, and the kinds that are new file systems. */
#include <linux/magic.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "runtime/linux/foreign.h"
#include "runtime/linux/mount/steps.h"

/* What lxcfs and the like may cover. Covering more could fool whoever writes to /proc later. */
static const char *const coverable_proc_files[] = {
	"/proc/cpuinfo",
	"/proc/diskstats",
	"/proc/loadavg",
	"/proc/meminfo",
	"/proc/net/dev",
	"/proc/slabinfo",
	"/proc/stat",
	"/proc/swaps",
	"/proc/uptime",
	"/proc/sys/crypto/fips_enabled",
	"/proc/sys/kernel/ns_last_pid",
};

int place_of(int dir, const char *name, struct place *place)
{
	struct statx status;

	if (statx(dir, name, AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT,
		  STATX_INO | STATX_MNT_ID, &status) < 0)
		return or_errno(-1);
	*place = (struct place){status.stx_mnt_id, status.stx_ino};
	return 0;
}

static bool is_same_place(struct place one, struct place other)
{
	return one.mount == other.mount && one.inode == other.inode;
}

static bool may_cover_proc(const struct mount_step *step)
{
	for_each_in_array(path, coverable_proc_files)
		if (text_is(*path, step->destination))
			return true;
	return text_is(step->type, "proc") && text_is(step->destination, "/proc");
}

static int make_without_links(int root, const char *path, mode_t type)
{
	const unsigned long long no_links = RESOLVE_IN_ROOT | RESOLVE_NO_SYMLINKS;
	int found = open_resolving(root, path, O_PATH, no_links);

	if (found != -ENOENT)
		return found;
	auto_close int made = make_in_root(root, path, type);
	return made < 0 ? made : open_resolving(root, path, O_PATH, no_links);
}

int mount_open_target(const struct rootfs *rootfs, const struct mount_step *step, mode_t type,
		      struct error *err)
{
	bool plain = text_is(step->type, "proc") || text_is(step->type, "sysfs") ||
		     text_is(step->destination, "/dev");
	auto_close int target =
		(plain ? make_without_links : make_in_root)(rootfs->root, step->destination, type);
	struct place place, dev;

	if (plain && target == -ELOOP)
		return refuse(err, "its mount point is behind a symbolic link");
	int result = target < 0 ? target : place_of(target, "", &place);
	if (result < 0)
		return fail(err, result, "make its mount point");
	if (is_same_place(place, rootfs->top))
		return refuse(err, "its mount point is the root itself");
	/* Through a link, an image could have the device nodes made in a volume of the host. */
	if (rootfs->plan->hardened && step->kind == MOUNT_BIND &&
	    place_of(rootfs->root, "dev", &dev) == 0 && is_same_place(place, dev))
		return refuse(err, "its mount point is a link to /dev");
	if (is_on_file_system(target, PROC_SUPER_MAGIC) && !may_cover_proc(step))
		return refuse(err, "its mount point is inside /proc");
	return take_fd(&target);
}

static int apply_options(const struct mount_step *step, int tree, struct error *err)
{
	struct mount_attributes own = step->attributes;
	/* A new file system got its own attributes when it was made. */
	int result = step->kind == MOUNT_FILE_SYSTEM ? 0 : mount_set_attributes(tree, own, false);

	/* A user namespace cannot change how a mount that it inherited keeps access times. */
	if (result == -EPERM && !step->chooses_times) {
		own.clear &= ~(uint64_t)(MOUNT_ATTR__ATIME | MOUNT_ATTR_NODIRATIME);
		result = mount_set_attributes(tree, own, false);
	}
	result = result ?: mount_set_attributes(tree, step->recursive_attributes, true);
	for_each(propagation, step->propagation)
		result = result ?: mount_set_propagation(tree, *propagation);
	return result < 0 ? fail(err, result, "apply its options") : 0;
}

int mount_finish(const struct mount_step *step, int tree, int target, struct error *err)
{
	int result = mount_attach(tree, target);

	if (result == -EINVAL)
		return fail_saying(
			err, -ENOTDIR,
			"not a directory: is a file being mounted on a folder, or the reverse?");
	return result < 0 ? fail(err, result, "attach it") : apply_options(step, tree, err);
}

static int remount(const struct rootfs *rootfs, const struct mount_step *step, struct error *err)
{
	auto_close int tree = open_in_root(rootfs->root, step->destination, O_PATH);

	if (tree < 0)
		return fail(err, tree, "find it");
	if (step->parameters.count && mount_reconfigure(tree, &step->parameters, err) < 0)
		return err->code;
	return apply_options(step, tree, err);
}

/* A user namespace gets a sysfs only with a network namespace of its own. */
static int bind_host_sysfs(const struct mount_step *step, int target, struct error *err)
{
	auto_close int host = open_at(AT_FDCWD, "/sys", O_PATH | O_DIRECTORY);
	auto_close int tree = host < 0 ? host : mount_clone(host, true);
	struct mount_attributes locked = {MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV |
					  MOUNT_ATTR_NOEXEC};
	int result = tree < 0 ? tree : mount_set_attributes(tree, locked, true);

	return result < 0 ? fail(err, result, "bind the host's /sys")
			  : mount_finish(step, tree, target, err);
}

/* As with runc, a tmpfs takes the mode of the folder that it covers, unless it names its own. */
static string_list tmpfs_parameters(const struct rootfs *rootfs, const struct mount_step *step)
{
	auto_close int covered = -1;
	string_list parameters = {step->parameters.items, step->parameters.count};
	struct stat status;

	if (!environment_get(&parameters, "mode"))
		covered = open_in_root(rootfs->root, step->destination, O_PATH);
	if (covered >= 0 && fstat(covered, &status) == 0)
		*array_push(rootfs->arena, &parameters) =
			arena_printf(rootfs->arena, "mode=%o", status.st_mode & 07777);
	return parameters;
}

/* The queues' file system exists before it is mounted, so its root is labelled like a file. */
static int label_queues(const struct filesystem_plan *plan, int tree, struct error *err)
{
	if (!plan->label || !plan->makes_ipc_namespace)
		return 0;

	auto_close int folder = open_at(tree, ".", O_RDONLY | O_DIRECTORY);
	int result = folder < 0 ? folder
				: or_errno(fsetxattr(folder, "security.selinux", plan->label,
						     strlen(plan->label) + 1, 0));
	/* Left unlabelled, a read-only mount gives the container less, never more. */
	return result < 0 && result != -EROFS ? fail(err, result, "label it %s", plan->label) : 0;
}

/* Any but these may keep the network namespace of whoever makes it, as sysfs and NFS do. */
int mount_await_network(const struct rootfs *rootfs, const char *type, struct error *err)
{
	if (text_is(type, "tmpfs") || text_is(type, "proc") || text_is(type, "devpts") ||
	    text_is(type, "mqueue"))
		return 0;
	return rootfs->services.enter_network(rootfs->services.context, err);
}

static int mount_file_system(struct rootfs *rootfs, const struct mount_step *step,
			     struct error *err)
{
	bool tmpfs = text_is(step->type, "tmpfs");
	bool readonly = step->attributes.set & MOUNT_ATTR_RDONLY;
	/* The kernel's own file systems are labelled by the policy, and refuse a context. */
	bool takes_label = !text_is(step->type, "proc") && !text_is(step->type, "sysfs") &&
			   !text_is(step->type, "mqueue") && !text_is(step->type, "cgroup2");
	const struct file_system file_system = {
		.type = step->type,
		.source = step->source,
		.parameters = tmpfs ? tmpfs_parameters(rootfs, step) : step->parameters,
		.label = takes_label ? rootfs->plan->label : NULL,
		.readonly = readonly && !tmpfs,
		.attributes = step->attributes.set & ~(tmpfs ? MOUNT_ATTR_RDONLY : 0),
	};

	if (mount_await_network(rootfs, step->type, err) < 0)
		return err->code;
	/* What is copied has to count against the container's memory. */
	if ((step->copy_up || text_is(step->type, "cgroup2")) &&
	    rootfs->services.enter_cgroup(rootfs->services.context, err) < 0)
		return err->code;
	auto_close int target = mount_open_target(rootfs, step, S_IFDIR, err);
	if (target < 0)
		return target;
	auto_close int tree = mount_new(&file_system, err);
	if (tree == -EPERM && rootfs->plan->needs_user_namespace &&
	    foreign_namespace_of(step->type) != NAMESPACE_TYPES)
		tree = rootfs->services.open_source(rootfs->services.context,
						    step - rootfs->plan->mounts.items, err);
	if (tree == -EPERM && text_is(step->type, "sysfs") && rootfs->in_user_namespace)
		return bind_host_sysfs(step, target, err);
	if (tree < 0 || (step->copy_up && copy_up(target, tree, err) < 0) ||
	    (text_is(step->type, "mqueue") && label_queues(rootfs->plan, tree, err) < 0) ||
	    mount_finish(step, tree, target, err) < 0)
		return err->code;
	if (readonly && tmpfs)
		*array_push(rootfs->arena, &rootfs->readonly_later) = take_fd(&tree);
	return 0;
}

int mount_apply(struct rootfs *rootfs, size_t index, struct error *err)
{
	const struct mount_step *step = &rootfs->plan->mounts.items[index];
	int result = 0;

	switch (step->kind) {
	case MOUNT_FILE_SYSTEM:
		result = mount_file_system(rootfs, step, err);
		break;
	case MOUNT_BIND:
		result = bind_mount(rootfs, index, err);
		break;
	case MOUNT_CGROUP:
		result = cgroup_mount(rootfs, step, err);
		break;
	case MOUNT_SCRATCH:
		result = scratch_mount(rootfs, index, err);
		break;
	case MOUNT_REMOUNT:
		result = remount(rootfs, step, err);
		break;
	}
	if (result < 0)
		return fail_within(err, "mount %s on %s",
				   (step->kind == MOUNT_BIND ? step->source : step->type)
					   ?: "again",
				   step->destination);
	return 0;
}
