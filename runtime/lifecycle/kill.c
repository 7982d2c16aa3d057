#include <signal.h>

#include "runtime/lifecycle/hibernation/hibernation.h"
#include "runtime/lifecycle/lifecycle.h"

static int signal_processes(const struct container *container, int signal, bool all,
			    struct error *err)
{
	const struct cgroup *cgroup = &container->record.cgroup;
	auto_close int init = process_open(&container->record.init);

	/* Under a kernel of the tier's, the other processes of the cgroup are that kernel. */
	bool to_all = all && (signal == SIGKILL || !container_tier(container)->has_own_kernel);

	/* SIGKILL means the whole container: also if it is frozen, or has no PID namespace. */
	if (cgroup->directories.count && (to_all || (signal == SIGKILL && init >= 0))) {
		if (cgroup_signal(cgroup, signal, err) < 0)
			return err->code;
		/* A privileged init may have left its cgroup. */
		if (signal == SIGKILL && init >= 0)
			process_signal(init, signal);
		return 0;
	}

	int result = init < 0 ? init : process_signal(init, signal);
	if (result == -ESRCH)
		return all ? 0 : fail_saying(err, result, "container not running");
	return result < 0 ? fail(err, result, "signal container %s", container->id) : 0;
}

/* The lock keeps the signal from arriving in the middle of a dump, where it could be lost. */
static int wake_and_signal(struct container *container, int signal, bool all, struct error *err)
{
	int result = container_lock(container, LOCK_EXCLUSIVE, err);

	if (result == 0 && container_is_hibernated(container))
		result = container_resume(container, NULL, err);
	result = result ?: signal_processes(container, signal, all, err);
	container_unlock(container);
	return result;
}

/* Only a PID namespace of its own makes the other processes end with the init. */
static bool may_outlive_init(struct container *container)
{
	struct error ignored;

	return container_read_config(container, &ignored) == 0 &&
	       !config_makes_namespace(container->config, NAMESPACE_PID);
}

int container_kill(struct container *container, int signal, bool all, struct error *err)
{
	if (!container->record.hibernation.image) {
		int result = signal_processes(container, signal, all, err);
		if (result == -ESRCH && signal == SIGKILL && may_outlive_init(container))
			return signal_processes(container, signal, true, err);
		return result;
	}
	if (signal != SIGKILL && signal != 0)
		return wake_and_signal(container, signal, all, err);
	if (container_status(container) == STATUS_STOPPED)
		return signal_processes(container, signal, all, err);
	return signal == SIGKILL ? hibernation_kill(container, err) : 0;
}
