#include "runtime/lifecycle/checkpoint.h"

#include <fcntl.h>

#include "cli/criu_flags.h"
#include "sandbox/session/settings.h"

struct checkpoint_options {
	struct criu_flags criu;
};

#define OWN(...) CRIU_OPTION(struct checkpoint_options, __VA_ARGS__)
static const struct option_spec option_specs[] = {
	SHARED_CRIU_OPTIONS(struct checkpoint_options),
	OWN(FLAG, leave_running, "leave-running", 0, NULL, "let the container go on"),
	OWN(FLAG, pre_dump, "pre-dump", 0, NULL, "save only its memory, while it goes on"),
	OWN(TEXT, parent_path, "parent-path", 0, "DIR",
	    "save only what changed since this image, given from the new one"),
	OWN(FLAG, tcp_skip_in_flight, "tcp-skip-in-flight", 0, NULL,
	    "drop connections that are not accepted yet"),
	OWN(FLAG, link_remap, "link-remap", 0, NULL,
	    "link again an open file that has lost its name"),
	OWN(TEXT, page_server, "page-server", 0, "ADDRESS:PORT",
	    "send the memory there; with --lazy-pages, serve it there"),
	OWN(COUNT, status_fd, "status-fd", 0, "N",
	    "write a zero byte here once lazy pages are served"),
	{},
};

static int run_checkpoint(const struct invocation *call, struct error *err)
{
	struct checkpoint_options *given = call->options;
	const struct criu_options *options = &given->criu.options;
	auto_container struct container container = NO_CONTAINER;

	if (options->status_fd.set && fcntl((int)options->status_fd.value, F_GETFD) < 0)
		return fail(err, -errno, "--status-fd %d", (int)options->status_fd.value);
	int result = criu_flags_settle(call, &given->criu, err)
			     ?: open_named_container(call, LOCK_EXCLUSIVE, &container, err);
	if (result == 0 && faccessat(container.dir, SESSION_FILE, F_OK, 0) == 0)
		return refuse(
			err,
			"%s is a session, which `restore` cannot bring back; `session fork` copies one, and a later version will store one with `session snapshot`",
			container.id);
	result = result ?: container_checkpoint(&container, options, err);
	if (result < 0 || options->leave_running || options->pre_dump)
		return result;
	return container_destroy(&container, err);
}

const struct command checkpoint_command = {
	.name = "checkpoint",
	TAKES_ONE_ID,
	.summary = "Write a container to an image with CRIU",
	.details =
		"Once the image is on disk, the container is ended and deleted, unless it is left running.",
	.options = option_specs,
	.options_size = sizeof(struct checkpoint_options),
	.run = run_checkpoint,
};
