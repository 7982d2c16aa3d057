/* The last steps of the init: it makes the root of QEMU's container, and executes runcage-vmm
 * there. */
#include <sys/mount.h>

#include "base/file.h"
#include "base/path.h"
#include "runtime/linux/mount/calls.h"
#include "runtime/linux/mount/rootfs.h"
#include "runtime/tiers/microvm/microvm.h"
#include "runtime/tiers/stage.h"

#define PROCESSES "/processes"

static int add_guest_mount(struct arena *arena, int stage, int root, struct oci_mount mount,
			   oci_mount_list *mounts, struct error *err)
{
	struct mount_step step;

	if (plan_mount(arena, &mount, &step, err) < 0)
		return err->code;
	if (step.kind == MOUNT_SCRATCH)
		mount.source = "tmpfs";
	if (step.kind != MOUNT_REMOUNT && !microvm_provides(&step)) {
		/* It ends in the destination, by which a save knows the programs that are in use.
		 */
		const char *place = arena_printf(arena, MACHINE_SHARE "/mount-%zu%s", mounts->count,
						 step.destination);
		int result =
			stage_show_mount(arena, stage, root, step.destination,
					 arena_printf(arena, MACHINE_JAIL "%s", place), &mount);
		if (result < 0)
			return result == -ENOENT
				       ? 0
				       : fail(err, result, "give the microVM the mount %s",
					      step.destination);
		mount.source = place;
		*array_push(arena, &mount.options) = "nodev";
		if ((step.attributes.set | step.recursive_attributes.set) & MOUNT_ATTR_NOSUID)
			*array_push(arena, &mount.options) = "nosuid";
	}
	*array_push(arena, mounts) = mount;
	return 0;
}

static int share_mounts(struct child *child, int stage, int root, struct error *err)
{
	struct microvm_plan *microvm = child->plan->for_tier;
	const struct oci_config *config = child->plan->config;
	int result = or_errno(mkdirat(stage, &MACHINE_SHARE[1], 0755))
			     ?: stage_show(stage, root, MACHINE_JAIL MACHINE_ROOT);

	if (result < 0)
		return fail(err, result, "give the microVM the root file system");
	for_each(mount, config->mounts)
		if (mount != config_root_mount(config) &&
		    add_guest_mount(child->arena, stage, root, *mount,
				    &microvm->guest.config.mounts, err) < 0)
			return err->code;
	return 0;
}

static int show_parts(const struct child *child, int stage, struct error *err)
{
	const struct microvm_plan *microvm = child->plan->for_tier;
	const struct mount_attributes sealed = {MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID |
						MOUNT_ATTR_NODEV};

	for (size_t i = 0; i < microvm->places.count; i++) {
		int tree = child->tier_files.fds[i];
		int result = stage_attach(stage, tree, microvm->places.items[i])
				     ?: mount_set_attributes(tree, sealed, true);
		if (result < 0)
			return fail(err, result, "give QEMU's container %s",
				    microvm->places.items[i]);
	}
	return 0;
}

/* They are for the user that runcage-vmm becomes, and not for QEMU if that is another. */
static int write_setting(const struct child *child, int stage, const char *path,
			 const struct schema *schema, const void *value)
{
	const struct oci_user *user = &child->plan->process.oci->user;

	return json_write_file(schema_encode(child->arena, schema, value), stage, path + 1)
		       ?: or_errno(fchownat(stage, path + 1, user->uid, user->gid, 0));
}

/*
 * The host's root could write to /proc/sys without any capability, so /proc has only what virtiofsd
 * insists on: a way to its own process, and one setting.
 */
static int make_proc(int stage)
{
	static const char most_files[] = "1048576\n";
	auto_close int folder = make_in_root(stage, "/proc/sys/fs", S_IFDIR);

	if (folder < 0)
		return folder;
	return replace_file_at(folder, "nr_open", most_files, strlen(most_files), 0644)
		       ?: or_errno(symlinkat(PROCESSES "/self", stage, "proc/self"));
}

static int fill_stage(struct child *child, int stage, int root, struct error *err)
{
	const struct microvm_plan *microvm = child->plan->for_tier;
	const struct oci_user *user = &child->plan->process.oci->user;
	const char *owned = arena_printf(
		child->arena, "mode=700 size=64k nr_inodes=16 uid=%u gid=%u", user->uid, user->gid);
	auto_close int proc = stage_mount_new(stage, PROCESSES, "proc", "subset=pid", err);
	auto_close int run =
		proc < 0 ? proc : stage_mount_new(stage, MACHINE_RUN, "tmpfs", owned, err);

	if (run < 0 || show_parts(child, stage, err) < 0 ||
	    share_mounts(child, stage, root, err) < 0)
		return err->code;
	int result = write_setting(child, stage, MACHINE_SETTINGS, &machine_settings_schema, &microvm->settings)
			     ?: write_setting(child, stage, MACHINE_GUEST_SETUP, &guest_setup_schema, &microvm->guest)
			     ?: make_proc(stage) ?: mount_make_readonly(stage, false);
	return result < 0 ? fail(err, result, "make the root of QEMU's container") : 0;
}

/* The gate's report stays open too, so that the start ends only when the workload runs. */
static int place_descriptors(struct child *child, struct error *err)
{
	const int *own = child->tier_fds;
	int fds[] = {child->gate.report,     own[TIER_FD_LOG],	       own[TIER_FD_ORDERS],
		     own[MICROVM_FD_LIMITS], own[TIER_FD_SAVED_STATE], own[MICROVM_FD_KVM]};

	_Static_assert(COUNT_OF(fds) == MACHINE_FD_END - MACHINE_FD_REPORT, "one for each");
	/* Out of the way first, since one may be where another is to go. */
	for_each_in_array(fd, fds)
		if (*fd >= 0 && (*fd = fcntl(*fd, F_DUPFD_CLOEXEC, MACHINE_FD_END)) < 0)
			return fail(err, -errno, "hand runcage-vmm its descriptors");
	child->gate.report = fds[0];
	for (size_t i = 0; i < COUNT_OF(fds); i++)
		if (fds[i] >= 0 && dup2(fds[i], MACHINE_FD_REPORT + (int)i) < 0)
			return fail(err, -errno, "hand runcage-vmm its descriptors");
	return 0;
}

int microvm_start(struct child *child, struct rootfs *rootfs, struct error *err)
{
	const struct microvm_plan *microvm = child->plan->for_tier;
	struct plan *own = arena_new(child->arena, struct plan);
	int stage = stage_mount_new(AT_FDCWD, "/run", "tmpfs", "mode=755", err);

	if (stage < 0 || fill_stage(child, stage, rootfs->root, err) < 0)
		return err->code;
	close_fd(&rootfs->root);
	rootfs->root = stage;
	*own = *child->plan;
	own->process = microvm->process;
	own->personality = 0;
	child->plan = own;
	child->before_exec = place_descriptors;
	if (rootfs_enter(rootfs, err) < 0)
		return err->code;
	int root = open_at(AT_FDCWD, MACHINE_JAIL MACHINE_ROOT, O_PATH | O_DIRECTORY);
	return (child->launch->io->door ? 0 : stage_cover(root, err))
		       ?: child_become_workload(child, err);
}
