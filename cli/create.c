/* `create`, `start` and `run`. */
#include <signal.h>

#include "base/cleanup.h"
#include "cli/creation.h"
#include "cli/output.h"
#include "hooks/run.h"
#include "runtime/state/history.h"
#include "runtime/state/limit_watch.h"
#include "runtime/state/notice.h"
#include "sandbox/session/waiting.h"

/* What runc exits with when the program is there but the kernel will not execute it. */
#define EXEC_FAILED 255

void creation_close(struct creation *creation)
{
	close_fd(&creation->notify.socket);
	launched_process_close(&creation->init);
	container_close(&creation->container);
	attachment_close(&creation->attachment);
}

int creation_request(const struct invocation *call, struct create_request *request,
		     struct error *err)
{
	const struct create_options *options = call->options;

	*request = (struct create_request){
		.root = call->global->root,
		.id = call->arguments.items[0],
		.bundle = options->bundle,
		.profile = arena_new(call->arena, struct profile),
		.rootless = call->global->rootless,
		.systemd_cgroup = call->global->systemd_cgroup,
		.no_pivot = options->no_pivot,
		.no_new_keyring = options->no_new_keyring,
		.foreign_monitor =
			options->attach.detach && !text_is_empty(options->attach.pid_file),
		.attended = !options->attach.detach,
		.notify = notify_is_wanted(),
	};
	return session_check_not_waiting(call->arena, request->root, request->id, err)
		       ?: profile_load(call->arena, call->global->profile, request->profile, err);
}

/* Somebody else may have deleted it meanwhile. */
static int remove_container(struct container *container, struct error *err)
{
	int result = container_lock(container, LOCK_EXCLUSIVE, err);

	return result == -ENOENT ? 0 : result ?: container_destroy(container, err);
}

int creation_give_up(struct creation *creation, struct error *err)
{
	struct error cleanup;

	process_signal(creation->init.pidfd, SIGKILL);
	creation->container.start_failure = err->message;
	if (remove_container(&creation->container, &cleanup) < 0)
		warning("%s", cleanup.message);
	else
		process_reap(creation->init.pidfd);
	return err->code;
}

int creation_attach(const struct create_options *options, const struct oci_config *config,
		    struct creation *creation, struct error *err)
{
	/* In the foreground the attachment holds every signal. */
	if (options->attach.detach && hooks_exist(&config->hooks))
		interrupts_hold();
	return attachment_open(&options->attach, config->process && config->process->terminal,
			       &creation->attachment, err);
}

static int create(const struct invocation *call, struct creation *creation, struct error *err)
{
	const struct create_options *options = call->options;
	struct prepared_container *prepared = arena_new(call->arena, struct prepared_container);
	struct create_request request;

	if (creation_request(call, &request, err) < 0 ||
	    container_prepare(call->arena, &request, prepared, err) < 0)
		return err->code;
	for_each(change, prepared->changes)
		log_debug("%s: %s instead of %s: %s", change->field, change->given, change->asked,
			  change->reason);
	if (podman_keep_profile(call, prepared->config, err) < 0 ||
	    creation_attach(options, prepared->config, creation, err) < 0 ||
	    container_create(call->arena, prepared, &creation->attachment.io, &creation->container,
			     &creation->init, err) < 0)
		return err->code;
	if (attachment_announce(&creation->attachment, &creation->init, "standard", err) < 0)
		return creation_give_up(creation, err);
	if (request.foreign_monitor && request.profile->hardened)
		limit_watch_detach(&creation->container, creation->init.pidfd);
	return 0;
}

static int run_create(const struct invocation *call, struct error *err)
{
	auto_creation struct creation creation = NO_CREATION;
	struct create_options *options = call->options;

	options->attach.detach = true;
	return create(call, &creation, err);
}

static int run_start(const struct invocation *call, struct error *err)
{
	auto_creation struct creation creation = NO_CREATION;
	struct container *container = &creation.container;

	if (open_named_container(call, LOCK_EXCLUSIVE, container, err) < 0)
		return err->code;
	if (container->record.has_hooks)
		interrupts_hold();
	if (notify_relay_open(container, &creation.notify, err) < 0 ||
	    container_start(container, err) < 0)
		return err->code;
	interrupts_release();
	/* Podman shows its user what `start` says, and only logs what `create` does. */
	container_warn_of_limits(container);
	notify_relay_wait(&creation.notify, &container->record.init);
	return 0;
}

int creation_stay_with(struct creation *creation, bool keep, struct error *err)
{
	struct attachment *attachment = &creation->attachment;
	struct limit_watch limits = {};
	struct error ignored;

	creation->notify.main_pid = getpid();
	attachment->event =
		(struct watch){creation->notify.socket, notify_relay_forward, &creation->notify};
	attachment->container = &creation->container;
	limit_watch_start(&limits, creation->container.arena, &creation->container);
	int status = attachment_wait(attachment, &creation->init, err);
	limit_watch_stop(&limits);
	if (status < 0)
		return creation_give_up(creation, err);

	container_notify(&creation->container, NOTICE_EXITED, status, NULL, &ignored);
	if (status == 128 + SIGKILL && (cgroup_oom_kills(&creation->container.record.cgroup) > 0 ||
					limit_was_noted(&creation->container, "memory")))
		warning("container %s reached its memory limit, and the kernel killed it",
			creation->container.id);
	set_optional(creation->container.exit_status, status);
	if (keep)
		container_note_exit(&creation->container, status);
	return keep || remove_container(&creation->container, err) == 0 ? status : err->code;
}

static int run_run(const struct invocation *call, struct error *err)
{
	auto_creation struct creation creation = NO_CREATION;
	const struct create_options *options = call->options;

	if (create(call, &creation, err) < 0)
		return err->code;
	if (notify_relay_open(&creation.container, &creation.notify, err) < 0 ||
	    container_start(&creation.container, err) < 0) {
		if (creation_give_up(&creation, err) != -ENOEXEC)
			return err->code;
		log_error(err->message);
		return EXEC_FAILED;
	}
	if (!options->attach.detach)
		return creation_stay_with(&creation, options->keep, err);
	interrupts_release();
	notify_relay_wait(&creation.notify, &creation.container.record.init);
	return 0;
}

#define CREATE(kind, ...) OPTION(kind, struct create_options, __VA_ARGS__)
static const struct option_spec run_option_specs[] = {
	CREATE(FLAG, attach.detach, "detach", 'd', NULL, "return once the program has started"),
	CREATE(FLAG, keep, "keep", 0, NULL, "do not delete the container when it ends"),
	/* runcage never makes itself a subreaper. */
	CREATE(FLAG, no_subreaper, "no-subreaper", 0, NULL, "accepted, for runc's sake"),
#define RUN_ONLY_OPTIONS 3
	CREATE(TEXT, bundle, "bundle", 'b', "DIR",
	       "the folder with config.json (default: this one)"),
	CREATE(FLAG, no_pivot, "no-pivot", 0, NULL,
	       "do without pivot_root, on a host that runs from RAM"),
	CREATE(FLAG, no_new_keyring, "no-new-keyring", 0, NULL,
	       "keep the caller's session keyring"),
	{},
};

const struct command create_command = {
	.name = "create",
	TAKES_ONE_ID,
	.summary = "Make a container, which waits for `start`",
	.options = run_option_specs + RUN_ONLY_OPTIONS,
	.shared_options = attach_option_specs,
	.options_size = sizeof(struct create_options),
	.run = run_create,
};

const struct command start_command = {
	.name = "start",
	TAKES_ONE_ID,
	.summary = "Execute the program of a created container",
	.run = run_start,
};

const struct command run_command = {
	.name = "run",
	TAKES_ONE_ID,
	.summary = "Create and start a container, wait for it, and delete it",
	.details = "The exit status is the program's own, or 128+N after signal N.",
	.options = run_option_specs,
	.shared_options = attach_option_specs,
	.options_size = sizeof(struct create_options),
	.run = run_run,
};
