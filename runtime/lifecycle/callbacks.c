/* What a container's hooks and its seccomp agent are told, and when. */
#include <sys/socket.h>

#include "base/detach.h"
#include "base/file.h"
#include "hooks/run.h"
#include "runtime/lifecycle/shared.h"
#include "runtime/linux/seccomp/chmod_helper.h"

#define FILTER_CACHE ".filters"

int container_run_hooks(struct container *container, enum oci_hook_kind kind, struct error *err)
{
	enum container_status status = kind == HOOK_POSTSTOP	? STATUS_STOPPED
				       : kind == HOOK_POSTSTART ? STATUS_RUNNING
								: STATUS_CREATING;

	if (!container->record.has_hooks)
		return 0;
	if (container_read_config(container, err) < 0)
		return err->code;
	/* The bundle may be gone by the time that a container is deleted. */
	const char *directory =
		access(container->record.bundle, X_OK) == 0 ? container->record.bundle : "/";
	/* These hold the lock, and `delete --force` gets it by killing the init. */
	bool creating = status == STATUS_CREATING;
	auto_close int init = creating ? process_open(&container->record.init) : -1;
	if (creating && init < 0)
		return fail(err, init, "find the process of container %s", container->id);
	const struct hook_call call = {kind, container_state(container, status), directory,
				       .interruptible = kind != HOOK_POSTSTOP, .subject = init};
	return hooks_run(&container->config->hooks, &call, err);
}

int container_run_create_hooks(void *container, struct error *err)
{
	return container_run_hooks(container, HOOK_PRESTART, err)
		       ?: container_run_hooks(container, HOOK_CREATE_RUNTIME, err);
}

static struct json *state_seen_inside(void *context, pid_t pid, bool created)
{
	struct container inside = *(struct container *)context;

	inside.record.init.pid = pid;
	return container_state(&inside, created ? STATUS_CREATED : STATUS_CREATING);
}

static int send_listener(void *context, pid_t pid, int listener, struct error *err)
{
	struct container *container = context;
	struct arena *arena = container->arena;
	const struct oci_seccomp *seccomp = container->config->os.seccomp;
	struct json *message = json_add(arena, NULL, NULL, JSON_OBJECT);
	auto_buffer struct buffer text = {};

	if (text_is_empty(seccomp->listener_path))
		return refuse(err, "linux.seccomp.listenerPath: is required for SCMP_ACT_NOTIFY");
	json_add_text(arena, message, "ociVersion", OCI_VERSION);
	json_add_text(arena, json_add(arena, message, "fds", JSON_ARRAY), NULL, "seccompFd");
	json_add_signed(arena, message, "pid", pid);
	if (seccomp->listener_metadata)
		json_add_text(arena, message, "metadata", seccomp->listener_metadata);
	json_attach(message, "state", container_state(container, container_status(container)));
	json_write(message, JSON_COMPACT, &text);

	auto_close int agent = unix_connect(seccomp->listener_path, SOCK_STREAM);
	int result = agent < 0 ? agent : send_with_fds(agent, text.bytes, text.size, &listener, 1);
	return result < 0 ? fail(err, result, "send the seccomp listener to %s",
				 seccomp->listener_path)
			  : 0;
}

/* An init has no monitor yet to send it to. */
static int send_to_monitor(void *context, pid_t pid, int listener, struct error *err)
{
	struct container *container = context;

	if (pid != container->record.init.pid)
		return container_notify_listener(container, listener, err);
	container->listener = or_errno(fcntl(listener, F_DUPFD_CLOEXEC, 3));
	return container->listener < 0 ? fail(err, container->listener, "keep the seccomp listener")
				       : 0;
}

static int send_chmod_listener(void *context, pid_t pid, int listener, struct error *err)
{
	struct container *container = context;
	struct record *record = &container->record;

	if (pid == record->init.pid) {
		record->monitored = record->serves_chmod = true;
		if (container_write_record(container, err) < 0)
			return err->code;
	}
	if (record->serves_chmod)
		return send_to_monitor(container, pid, listener, err);
	/* Its init has no such listener, or is an earlier release's: the `exec` gets a monitor. */
	int result = detach_fork("runcage-monitor", -1);
	if (result != 0)
		return result < 0 ? fail(err, result, "start the monitor") : 0;
	if (detach_let_go(&listener, 1) == 0)
		while (chmod_helper_answer(listener))
			continue;
	_exit(0);
}

struct launch container_launch(struct container *container, const struct plan *plan,
			       const struct launch_io *io)
{
	return (struct launch){
		.arena = container->arena,
		.plan = plan,
		.cgroup = &container->record.cgroup,
		.io = io,
		.namespace_owner = container->record.namespace_owner,
		.filter_cache = arena_printf(container->arena, "%s/" FILTER_CACHE, container->root),
		.callbacks = {.context = container,
			      .before_pivot = container_run_create_hooks,
			      .listener = plan->reports_activity ? send_to_monitor : send_listener,
			      .chmod_listener = send_chmod_listener,
			      .state = state_seen_inside},
	};
}
