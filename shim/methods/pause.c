/* Pause, Resume and Checkpoint. */
#include "runtime/lifecycle/lifecycle.h"

#include "base/path.h"
#include "runtime/lifecycle/checkpoint.h"
#include "shim/events.h"
#include "shim/service.h"

static int pause_container(struct work *work, struct error *err)
{
	return container_pause(&work->container, PAUSE_AS_FITS, NULL, err);
}

void serve_pause(const struct order *order)
{
	static const struct task_job job = {pause_container, .locks = true, .uses_criu = true};

	if (order_needs_phase(order, WIRE__PHASE__RUNNING))
		task_run(order, &job);
}

static int resume_container(struct work *work, struct error *err)
{
	return container_resume(&work->container, NULL, err);
}

void serve_resume(const struct order *order)
{
	static const struct task_job job = {resume_container, .locks = true, .uses_criu = true};

	if (order_needs_phase(order, WIRE__PHASE__RUNNING))
		task_run(order, &job);
}

/*
 * Where CRIU's log and statistics go. For the kubelet's checkpoints, containerd looks for them in a
 * folder of its CRI plugin, which it names only to its own shim. The bundle's `work` leads there.
 * Later versions make a folder in that one first, and look there instead.
 */
static const char *default_work_path(struct arena *arena, const struct task *task)
{
	const char *work = path_absolute(arena, task->request->bundle, "work");
	const char *of_cri = arena_printf(
		arena, "%s/../../../io.containerd.grpc.v1.cri/containers/%s", work, task->id);

	return path_resolve(arena, arena_printf(arena, "%s/ctrd-checkpoint", of_cri)) ?: path_resolve(arena, of_cri) ?: path_resolve(arena, work);
}

static int checkpoint(struct work *work, struct error *err)
{
	struct arena *arena = work->arena;
	const Wire__CheckpointRequest *request = work->request;
	const ProtobufCMessageDescriptor *type = &wire__checkpoint_options__descriptor;
	const Wire__CheckpointOptions *options =
		request->options && request->options->value.len > 0
			? any_unpack(arena, request->options, "runc.v1.CheckpointOptions", type)
			: message_new(arena, type);

	if (!options)
		return refuse(err, "the checkpoint's options cannot be read");
	struct criu_options criu = {
		.image_path = request->path,
		.work_path =
			text_or_null(options->work_path) ?: default_work_path(arena, work->task),
		.empty_namespaces = {(const char **)options->empty_namespaces,
				     options->n_empty_namespaces},
		.tcp_established = options->open_tcp,
		.external_unix_sockets = options->external_unix_sockets,
		.shell_job = options->terminal,
		/* ctr has no flag for this, and it only permits. */
		.file_locks = true,
		.leave_running = !options->exit,
	};
	if (request->path[0] != '/')
		return refuse(err, "the checkpoint's path is not absolute");
	return cgroup_mode_from_name(options->cgroups_mode, &criu.cgroup_mode, err)
		       ?: container_checkpoint(&work->container, &criu, err);
}

static void checkpointed(const struct order *order, struct outcome *outcome)
{
	const Wire__CheckpointRequest *request = order->request;
	Wire__TaskEvent event = WIRE__TASK_EVENT__INIT;

	event.id = request->id;
	event.checkpoint = request->path;
	if (!outcome->error.code)
		events_publish("checkpointed", "TaskCheckpointed", &event.base);
	order_answer(order, outcome, NULL);
}

void serve_checkpoint(const struct order *order)
{
	static const struct task_job job = {checkpoint, checkpointed, .locks = true,
					    .uses_criu = true};

	if (order_needs_phase(order, WIRE__PHASE__RUNNING))
		task_run(order, &job);
}
