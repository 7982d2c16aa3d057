#include <signal.h>

#include "runtime/lifecycle/lifecycle.h"

int container_kill(struct container *container, int signal, bool all, struct error *err)
{
	const struct cgroup *cgroup = &container->record.cgroup;
	auto_close int init = process_open(&container->record.init);

	/* SIGKILL means the whole container: also if it is frozen, or has no PID namespace. */
	if (cgroup->directories.count && (all || (signal == SIGKILL && init >= 0))) {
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
