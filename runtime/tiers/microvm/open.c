/* What the parent of a start does for a machine, while the host's files are still in reach. */
#include "base/file.h"
#include "base/path.h"
#include "runtime/tiers/microvm/microvm.h"
#include "runtime/tiers/stage.h"

#define INITRD_CACHE ".initrds"

/* For the libraries of QEMU and virtiofsd. */
static const char *const system_folders[] = {"/usr", "/lib", "/lib64"};

static int take_along(struct child *child, const char *path, const char *place, struct error *err)
{
	struct microvm_plan *microvm = child->plan->for_tier;
	auto_close int source = open_at(AT_FDCWD, path, O_PATH);
	int result = stage_take_along(child, source);

	*array_push(child->arena, &microvm->places) = place;
	return result < 0 ? fail(err, result, "give QEMU's container %s", path) : 0;
}

static int take_parts(struct child *child, struct error *err)
{
	struct microvm_plan *microvm = child->plan->for_tier;
	struct arena *arena = child->arena;
	const char *cache = path_clean(
		arena, arena_printf(arena, "%s/../" INITRD_CACHE, child->launch->filter_cache));
	struct microvm_parts parts;
	const char *initrd;

	if (microvm_find_parts(arena, &parts, err) < 0 ||
	    microvm_make_initrd(arena, &parts, cache, &initrd, err) < 0)
		return err->code;
	microvm->settings.qemu = parts.qemu;
	microvm->settings.firmware = parts.firmware;
	microvm->settings.virtiofsd = parts.virtiofsd;
	for_each_in_array(folder, system_folders)
		if (access(*folder, F_OK) == 0 && take_along(child, *folder, *folder, err) < 0)
			return err->code;
	if (!path_is_within(parts.prefix, "/usr") &&
	    take_along(child, parts.prefix, parts.prefix, err) < 0)
		return err->code;
	return take_along(child, parts.vmm, MACHINE_VMM, err)
		       ?: take_along(child, parts.kernel, MACHINE_KERNEL, err)
		       ?: take_along(child, initrd, MACHINE_INITRD, err);
}

/* As a descriptor, so that the container needs neither the device nor its group. */
static int open_kvm(struct child *child, struct error *err)
{
	int kvm = child->tier_fds[MICROVM_FD_KVM] = open_at(AT_FDCWD, "/dev/kvm", O_RDWR);

	return kvm < 0 ? fail_saying(err, kvm,
				     "isolation microvm needs KVM: /dev/kvm: %s; " EMULATION_ADVICE,
				     strerror(-kvm))
		       : 0;
}

static struct compiled_filter for_the_guest(const struct syscall_filter *filter)
{
	_Static_assert(sizeof(*filter->instructions) == sizeof(uint64_t), "one number each");
	return (struct compiled_filter){{(uint64_t *)filter->instructions, filter->count},
					filter->flags};
}

/* QEMU's container has the allowlist under every profile. The guest's filters are compiled
 * here. */
static int build_filters(struct child *child, struct error *err)
{
	const struct plan *plan = child->plan;
	struct microvm_plan *microvm = plan->for_tier;
	const string_list jailing = split_words(child->arena, "chroot");
	struct allowlist_options options = {&jailing, plan->forbidden_modes};
	struct syscall_filter allowlist = {}, filter = {};

	if (filter_from_allowlist(child->arena, &options, &child->allowlist, err) < 0)
		return err->code;
	options.also_allowed = &plan->profile->allow_syscalls;
	if ((plan->profile->hardened &&
	     filter_from_allowlist(child->arena, &options, &allowlist, err) < 0) ||
	    filter_from_config(child->arena, plan->config->os.seccomp, child->launch->filter_cache,
			       &filter, err) < 0)
		return err->code;
	microvm->guest.allowlist = for_the_guest(&allowlist);
	microvm->guest.filter = for_the_guest(&filter);
	return 0;
}

int microvm_open(struct child *child, struct error *err)
{
	const struct launch_io *io = child->launch->io;
	struct microvm_plan *microvm = child->plan->for_tier;

	if (io->kept_fds)
		return tier_refuse(&microvm_tier, "passing descriptors", err);
	/* An `exec` only talks to the machine. */
	if (!microvm)
		return 0;
	int limits = child->tier_fds[MICROVM_FD_LIMITS] =
		open_at(child->state_dir, LIMITS_HIT_FILE, O_WRONLY | O_CREAT | O_APPEND);
	if (limits < 0)
		return fail(err, limits, "make " LIMITS_HIT_FILE);
	microvm->settings.has_door = microvm->guest.has_door = io->door;
	microvm->settings.is_copy = io->saved_state.set;
	return take_parts(child, err)
		       ?: (microvm->settings.is_emulated ? 0 : open_kvm(child, err))
		       ?: tier_open_descriptors(child, err)
		       ?: build_filters(child, err);
}
