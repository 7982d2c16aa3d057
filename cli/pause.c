/* `pause` and `resume`. */
#include "runtime/lifecycle/lifecycle.h"
#include "sandbox/session/waiting.h"

#include "cli/command.h"

struct pause_options {
	bool hibernate;
	bool freeze;
};

static const struct option_spec option_specs[] = {
	OPTION(FLAG, struct pause_options, hibernate, "hibernate", 0, NULL,
	       "move it to disk with CRIU, or fail"),
	OPTION(FLAG, struct pause_options, freeze, "freeze", 0, NULL,
	       "only freeze it; it keeps its memory"),
	{},
};

static int run_pause(const struct invocation *call, struct error *err)
{
	const struct pause_options *options = call->options;
	auto_container struct container container = NO_CONTAINER;
	enum pause_way way = options->hibernate ? PAUSE_BY_HIBERNATING
			     : options->freeze	? PAUSE_BY_FREEZING
						: PAUSE_AS_FITS;

	if (options->hibernate && options->freeze)
		return refuse(err, "give --hibernate or --freeze, not both");
	return open_named_container(call, LOCK_EXCLUSIVE, &container, err)
		       ?: container_pause(&container, way, call->global->criu, err);
}

const struct command pause_command = {
	.name = "pause",
	TAKES_ONE_ID,
	.summary = "Hibernate a container, or else freeze it",
	.details =
		"A hibernated container is on disk, and uses no memory. It is frozen instead under\n"
		"the profile oci, under an engine's own monitor, and when CRIU cannot dump it.",
	.options = option_specs,
	.options_size = sizeof(struct pause_options),
	.run = run_pause,
};

static int run_resume(const struct invocation *call, struct error *err)
{
	auto_container struct container container = NO_CONTAINER;
	bool waits = session_find_waiting(call->arena, call->global->root, call->arguments.items[0],
					  &(struct waiting_session){});
	int result = open_named_container(call, LOCK_EXCLUSIVE, &container, err);

	/* Opening it has brought it back. */
	return result < 0 || waits ? result : container_resume(&container, call->global->criu, err);
}

const struct command resume_command = {
	.name = "resume",
	TAKES_ONE_ID,
	.summary = "Let a paused container go on where it stopped",
	.run = run_resume,
};
