/* `kill` and `delete`. */

#include "cli/command.h"
#include "runtime/lifecycle/lifecycle.h"
#include "sandbox/session/waiting.h"

struct ending_options {
	bool all;
	bool force;
};

static int run_kill(const struct invocation *call, struct error *err)
{
	const struct ending_options *options = call->options;
	const char *name = call->arguments.count > 1 ? call->arguments.items[1] : "TERM";
	auto_container struct container container = NO_CONTAINER;
	int signal = signal_from_name(name);

	if (signal < 0)
		return refuse(err, "unknown signal \"%s\"", name);
	return open_named_container(call, UNLOCKED, &container, err)
		       ?: container_kill(&container, signal, options->all, err);
}

static int run_delete(const struct invocation *call, struct error *err)
{
	const struct ending_options *options = call->options;

	return session_delete(call->arena, call->global->root, call->arguments.items[0],
			      options->force, err);
}

static const struct option_spec kill_option_specs[] = {
	OPTION(FLAG, struct ending_options, all, "all", 'a', NULL,
	       "signal every process of the container"),
	{},
};

const struct command kill_command = {
	.name = "kill",
	.arguments = "ID [SIGNAL]",
	.summary = "Send a signal to a container's first process (default: TERM)",
	.options = kill_option_specs,
	.options_size = sizeof(struct ending_options),
	.min_arguments = 1,
	.max_arguments = 2,
	.run = run_kill,
};

static const struct option_spec delete_option_specs[] = {
	OPTION(FLAG, struct ending_options, force, "force", 'f', NULL,
	       "also if it runs, is damaged or does not exist"),
	{},
};

const struct command delete_command = {
	.name = "delete",
	TAKES_ONE_ID,
	.summary = "Remove a container and all that was made for it",
	.options = delete_option_specs,
	.options_size = sizeof(struct ending_options),
	.run = run_delete,
};
