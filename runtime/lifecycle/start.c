#include <signal.h>

#include "base/clock.h"
#include "runtime/launch/gate.h"
#include "runtime/lifecycle/shared.h"
#include "runtime/linux/network.h"

#define END_TIMEOUT_MS 10000

/* Whoever hears that the start has failed must find the container stopped. */
static void stop_after_failure(struct container *container, int init, int failure)
{
	struct error ignored;

	/* A process whose exec failed is already leaving, with a status of its own. */
	if (failure != -ENOEXEC && !process_has_ended(init) &&
	    container_kill(container, SIGKILL, false, &ignored) < 0)
		process_signal(init, SIGKILL);
	if (wait_readable(init, clock_now_ms() + END_TIMEOUT_MS) < 0)
		warning("the process of container %s has not ended yet", container->id);
}

int container_let_pass(struct container *container, int *init, struct error *err)
{
	const struct record *record = &container->record;
	enum container_status status = container_status(container);

	if (status != STATUS_CREATED)
		return fail_saying(err, -EBUSY, "cannot start container %s, which is %s",
				   container->id, container_status_name(status));
	*init = process_open(&record->init);
	if (*init < 0)
		return fail(err, *init, "find the process of container %s", container->id);
	/* An engine may have added an interface since the create, as Podman does with --uidmap. */
	if (record->loopback_only && network_keep_loopback_only(record->init.pid, *init, err) < 0)
		return err->code;
	for_each(message, record->warnings)
		urgent_warning("%s", *message);
	if (container_ensure_monitor(container, err) < 0 ||
	    container_notify(container, NOTICE_START, 0, NULL, err) < 0)
		return err->code;
	return gate_open(container->dir, record->has_hooks ? *init : -1, err);
}

int container_start(struct container *container, struct error *err)
{
	auto_close int init = -1;
	int result = container_let_pass(container, &init, err);

	/* A poststart hook may itself call runcage on this container. */
	container_unlock(container);
	if (result == 0)
		result = container_run_hooks(container, HOOK_POSTSTART, err);
	if (result < 0 && init >= 0)
		stop_after_failure(container, init, result);
	return result;
}
