/* Create and Start. A restore runs its processes at once, so it is put off until Start. */
#include "runtime/lifecycle/lifecycle.h"
#include "shim/events.h"
#include "shim/rootfs.h"
#include "shim/service.h"
#include "shim/store.h"
#include "shim/task.h"

static void adopt_container(struct task *task, struct outcome *outcome)
{
	task->name = outcome->has_second_name
			     ? store_second_name(&task->arena, task->namespace, task->id)
			     : task->id;
	task->shares_pids = outcome->shares_pids;
	task->idle.period_ms = outcome->idle_ms;
	process_adopt(task->init, outcome);
	oom_start(task);
}

static void answer_with_pid(const struct order *order, const struct outcome *outcome, pid_t pid)
{
	Wire__PidResponse response = WIRE__PID_RESPONSE__INIT;

	response.pid = pid;
	order_answer(order, outcome, &response.base);
}

static int create(const struct order *order, struct arena *arena, struct outcome *outcome,
		  struct error *err)
{
	const struct task *task = order->task;
	const Wire__CreateRequest *request = task->request;
	struct error ignored;
	int result = rootfs_mount(arena, request->bundle, request->rootfs, request->n_rootfs, err);

	if (result >= 0 && !*request->checkpoint)
		result = task_make_container(task, arena, outcome, err);
	if (result < 0)
		store_remove(arena, request->bundle, &ignored);
	return result;
}

static void announce_creation(const struct task *task)
{
	const Wire__CreateRequest *request = task->request;
	Wire__CreateEvent event = WIRE__CREATE_EVENT__INIT;
	Wire__Streams streams = WIRE__STREAMS__INIT;

	streams.input = request->input;
	streams.output = request->output;
	streams.errors = request->errors;
	streams.terminal = request->terminal;
	event.id = request->id;
	event.bundle = request->bundle;
	event.rootfs = request->rootfs;
	event.n_rootfs = request->n_rootfs;
	event.streams = &streams;
	event.checkpoint = request->checkpoint;
	event.pid = task->init->pid;
	events_publish(EVENT_CREATE, &event.base);
}

static void created(const struct order *order, struct outcome *outcome)
{
	struct task *task = order->task;

	task->is_deleted = outcome->error.code != 0;
	if (outcome->pid > 0)
		adopt_container(task, outcome);
	if (!task->is_deleted) {
		task->init->phase = WIRE__PHASE__CREATED;
		announce_creation(task);
	}
	answer_with_pid(order, outcome, outcome->pid);
}

void serve_create(const struct order *order)
{
	static const struct task_job job = {create, created, .launches = true};
	auto_arena struct arena arena = {};
	struct rpc *rpc = order->rpc;
	struct error err;
	/* Once more, into memory that the task can keep. */
	const Wire__CreateRequest *request =
		message_unpack(&arena, &wire__create_request__descriptor, rpc->request->payload);

	if (order->task) {
		rpc_fail(rpc, WIRE__CODE__ALREADY_EXISTS, "task %s already exists", request->id);
	} else if (container_check_id(request->id, &err) < 0) {
		rpc_fail(rpc, WIRE__CODE__INVALID_ARGUMENT, "%s", err.message);
	} else if (request->bundle[0] != '/') {
		rpc_fail(rpc, WIRE__CODE__INVALID_ARGUMENT, "the bundle's path is not absolute");
	} else if (service_is_shut_down()) {
		rpc_fail(rpc, WIRE__CODE__FAILED_PRECONDITION, "the shim is shutting down");
	} else {
		struct task *task = task_new(&arena, service_namespace(), request);
		task_run(&(struct order){rpc, request, task, task->init}, &job);
	}
}

static int start(const struct order *order, struct arena *arena, struct outcome *outcome,
		 struct error *err)
{
	auto_container struct container container = NO_CONTAINER;

	if (!order->task->name)
		return task_make_container(order->task, arena, outcome, err);
	if (task_open(order->task, arena, LOCK_EXCLUSIVE, &container, err) < 0)
		return err->code;
	return container_start(&container, err);
}

static void started(const struct order *order, struct outcome *outcome)
{
	struct task *task = order->task;
	bool has_started = outcome->error.code == 0;

	if (outcome->pid > 0)
		adopt_container(task, outcome);
	answer_with_pid(order, outcome, task->init->pid);
	process_end_start(task->init, has_started);
	if (task->init->phase == WIRE__PHASE__RUNNING)
		idle_start(task);
}

void serve_start(const struct order *order)
{
	static const struct task_job job = {start, started},
				     restoring = {start, started, .launches = true};

	if (!order_needs_phase(order, WIRE__PHASE__CREATED))
		return;
	order->process->is_starting = true;
	if (process_is_init(order->process))
		task_run(order, order->task->name ? &job : &restoring);
	else
		start_exec(order);
}
