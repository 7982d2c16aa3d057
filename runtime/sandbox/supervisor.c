#include "runtime/sandbox/supervisor.h"

int supervisor_start(struct container *container, struct error *err)
{
	if (!container->record.supervised)
		return 0;
	return fail(err, -ENOSYS, "start the supervisor of container %s", container->id);
}

int supervisor_start_restored(void *container, pid_t init, struct error *err)
{
	(void)init;
	return supervisor_start(container, err);
}
