/* `checkpoint` and `restore`. */
#include "runtime/lifecycle/checkpoint.h"

#include <fcntl.h>

#include "base/path.h"
#include "cli/creation.h"
#include "sandbox/session/settings.h"

struct image_options {
	/* Only for `restore`. */
	struct create_options create;
	struct criu_options criu;
	const char *cgroup_mode;
};

#define CRIU(kind, member, ...) OPTION(kind, struct image_options, criu.member, __VA_ARGS__)
#define CREATE(kind, member, ...) OPTION(kind, struct image_options, create.member, __VA_ARGS__)
// clang-format off
#define SHARED_CRIU_OPTIONS \
	CRIU(TEXT, image_path, "image-path", 0, "DIR", "the image (default ./checkpoint)"), \
	CRIU(TEXT, work_path, "work-path", 0, "DIR", "where CRIU's log goes"), \
	CRIU(FLAG, tcp_established, "tcp-established", 0, NULL, "keep TCP connections"), \
	CRIU(FLAG, tcp_close, "tcp-close", 0, NULL, "have TCP connections come back closed"), \
	CRIU(FLAG, external_unix_sockets, "ext-unix-sk", 0, NULL, "allow datagram sockets with a peer outside"), \
	CRIU(FLAG, shell_job, "shell-job", 0, NULL, "accepted; a terminal needs no option"), \
	CRIU(FLAG, file_locks, "file-locks", 0, NULL, "keep file locks"), \
	CRIU(FLAG, auto_dedup, "auto-dedup", 0, NULL, "drop pages from an image once they are not needed"), \
	CRIU(FLAG, lazy_pages, "lazy-pages", 0, NULL, "move memory on demand, through `criu lazy-pages`"), \
	CRIU(LIST, empty_namespaces, "empty-ns", 0, "network", "leave out the network's devices, as is always done"), \
	OPTION(TEXT, struct image_options, cgroup_mode, "manage-cgroups-mode", 0, "MODE", "for cgroups inside: ignore (the default), soft, full or strict")
// clang-format on

/* Completes the options for CRIU, with absolute paths. */
static int settle(const struct invocation *call, struct error *err)
{
	struct image_options *given = call->options;
	struct criu_options *options = &given->criu;
	const char *here = path_resolve(call->arena, ".");

	empty_means_absent(&options->image_path);
	empty_means_absent(&options->work_path);
	empty_means_absent(&options->parent_path);
	if (!here)
		return fail(err, -errno, "find the working directory");
	options->program = call->global->criu;
	options->verbose = call->global->debug;
	options->image_path = path_absolute(call->arena, here, options->image_path ?: "checkpoint");
	if (options->work_path)
		options->work_path = path_absolute(call->arena, here, options->work_path);
	return cgroup_mode_from_name(given->cgroup_mode, &options->cgroup_mode, err);
}

static const struct option_spec checkpoint_option_specs[] = {
	SHARED_CRIU_OPTIONS,
	CRIU(FLAG, leave_running, "leave-running", 0, NULL, "let the container go on"),
	CRIU(FLAG, pre_dump, "pre-dump", 0, NULL, "save only its memory, while it goes on"),
	CRIU(TEXT, parent_path, "parent-path", 0, "DIR",
	     "save only what changed since this image, given from the new one"),
	CRIU(FLAG, tcp_skip_in_flight, "tcp-skip-in-flight", 0, NULL,
	     "drop connections that are not accepted yet"),
	CRIU(FLAG, link_remap, "link-remap", 0, NULL,
	     "link again an open file that has lost its name"),
	CRIU(TEXT, page_server, "page-server", 0, "ADDRESS:PORT",
	     "send the memory there; with --lazy-pages, serve it there"),
	CRIU(COUNT, status_fd, "status-fd", 0, "N",
	     "write a zero byte here once lazy pages are served"),
	{},
};

static int run_checkpoint(const struct invocation *call, struct error *err)
{
	struct image_options *given = call->options;
	const struct criu_options *options = &given->criu;
	auto_container struct container container = NO_CONTAINER;

	if (options->status_fd.set && fcntl((int)options->status_fd.value, F_GETFD) < 0)
		return fail(err, -errno, "--status-fd %d", (int)options->status_fd.value);
	int result =
		settle(call, err) ?: open_named_container(call, LOCK_EXCLUSIVE, &container, err);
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
	.options = checkpoint_option_specs,
	.options_size = sizeof(struct image_options),
	.run = run_checkpoint,
};

static const struct option_spec restore_option_specs[] = {
	CREATE(TEXT, bundle, "bundle", 'b', "DIR",
	       "the folder with config.json (default: this one)"),
	CREATE(FLAG, attach.detach, "detach", 'd', NULL, "return once the container runs"),
	CREATE(FLAG, keep, "keep", 0, NULL, "do not delete the container when it ends"),
	SHARED_CRIU_OPTIONS,
	CRIU(TEXT, lsm_profile, "lsm-profile", 0, "TYPE:LABEL",
	     "another AppArmor profile or SELinux label"),
	CRIU(TEXT, lsm_mount_context, "lsm-mount-context", 0, "LABEL",
	     "another SELinux context for its mounts"),
	CREATE(FLAG, no_pivot, "no-pivot", 0, NULL, "accepted, for runc's sake"),
	CREATE(FLAG, no_subreaper, "no-subreaper", 0, NULL, "accepted, for runc's sake"),
	{},
};

static int run_restore(const struct invocation *call, struct error *err)
{
	auto_creation struct creation creation = NO_CREATION;
	struct image_options *options = call->options;
	struct prepared_restore prepared;
	struct create_request create;

	if (settle(call, err) < 0 || creation_request(call, &create, err) < 0)
		return err->code;
	/* The image's processes cannot be told of a new socket. */
	create.notify = false;
	const struct restore_request request = {options->criu};
	if (container_prepare_restore(call->arena, &create, &request, &prepared, err) < 0 ||
	    podman_keep_profile(call, prepared.container.config, err) < 0 ||
	    creation_attach(&options->create, prepared.container.config, &creation, err) < 0 ||
	    container_restore(call->arena, &prepared, &creation.attachment.io, &creation.container,
			      &creation.init, err) < 0)
		return err->code;
	if (attachment_announce(&creation.attachment, &creation.init, "standard", err) < 0)
		return creation_give_up(&creation, err);
	container_unlock(&creation.container);
	return options->create.attach.detach
		       ? 0
		       : creation_stay_with(&creation, options->create.keep, err);
}

const struct command restore_command = {
	.name = "restore",
	TAKES_ONE_ID,
	.summary = "Make a running container from a checkpoint",
	.details =
		"It keeps the profile of the checkpoint, which may not be looser than the present one.",
	.options = restore_option_specs,
	.shared_options = attach_option_specs,
	.options_size = sizeof(struct image_options),
	.run = run_restore,
};
