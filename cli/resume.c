#include "cli/command.h"
#include "runtime/lifecycle/pause.h"

static int run_resume(const struct invocation *call, struct error *err)
{
	auto_container struct container container = NO_CONTAINER;
	int result = container_open(call->arena, call->global->root, call->arguments.items[0],
				    LOCK_EXCLUSIVE, &container, err);

	return result < 0 ? result : container_resume(&container, call->global->criu, err);
}

const struct command resume_command = {
	.name = "resume",
	.arguments = "ID",
	.summary = "Let a paused container go on where it stopped",
	.min_arguments = 1,
	.max_arguments = 1,
	.run = run_resume,
};
