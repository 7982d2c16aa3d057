#include "runtime/tiers/own_kernel.h"

#include <sys/mount.h>

#include "base/file.h"
#include "runtime/tiers/orders.h"

bool config_is_in_pod(const struct oci_config *config)
{
	return string_map_get(&config->annotations, "io.kubernetes.cri.sandbox-id") ||
	       string_map_get(&config->annotations, "io.kubernetes.cri-o.SandboxID");
}

bool config_joins_namespace(const struct oci_config *config, enum oci_namespace_type type)
{
	return config_namespace(config, type) && !config_makes_namespace(config, type);
}

static bool shifts_time(const struct oci_config *config)
{
	for_each(clock, config->os.time_offsets)
		if (clock->value.secs || clock->value.nanosecs)
			return true;
	return false;
}

int own_kernel_check(const struct plan *plan, struct error *err)
{
	const struct oci_config *config = plan->config;
	const struct oci_process *process = config->process ?: &(struct oci_process){};
	const struct tier_refusal refusals[] = {
		{"running without root", plan->rootless},
		{"a user namespace without a root",
		 plan_host_id(&config->os.uid_mappings, 0) < 0 ||
			 plan_host_id(&config->os.gid_mappings, 0) < 0},
		{"time namespaces that are shared or have offsets",
		 config_joins_namespace(config, NAMESPACE_TIME) || shifts_time(config)},
		{"a shared PID namespace", !config_makes_namespace(config, NAMESPACE_PID)},
		{"a shared mount namespace", !config_makes_namespace(config, NAMESPACE_MOUNT)},
		{"a shared rootfsPropagation", plan->filesystem.propagation & MS_SHARED},
		{"linux.devices", config->os.devices.count},
		{"a seccomp listener", config->os.seccomp && config->os.seccomp->listener_path},
		{"SELinux labels", process->selinux_label},
		{"startContainer hooks", config->hooks.of[HOOK_START_CONTAINER].count},
		{"a config with no process", !config->process},
	};

	return tier_refuse_any(plan->tier, refusals, COUNT_OF(refusals), err);
}

bool mount_shows_the_kernel(const struct mount_step *step)
{
	return step->kind == MOUNT_CGROUP ||
	       (step->kind == MOUNT_FILE_SYSTEM &&
		(text_is(step->type, "proc") || text_is(step->type, "sysfs") ||
		 text_is(step->type, "mqueue")));
}

int tier_open_descriptors(struct child *child, struct error *err)
{
	const struct launch_io *io = child->launch->io;
	int *fds = child->tier_fds;

	fds[TIER_FD_LOG] = open_at(child->state_dir, TIER_CRASH_LOG, O_RDWR | O_CREAT | O_APPEND);
	if (fds[TIER_FD_LOG] < 0)
		return fail(err, fds[TIER_FD_LOG], "make " TIER_CRASH_LOG);
	if (io->saved_state.set &&
	    (fds[TIER_FD_SAVED_STATE] = fcntl(io->saved_state.value, F_DUPFD_CLOEXEC, 3)) < 0)
		return fail(err, -errno, "hand on the saved state");
	fds[TIER_FD_ORDERS] = orders_listen(child->state_dir, err);
	return fds[TIER_FD_ORDERS] < 0 ? err->code : 0;
}
