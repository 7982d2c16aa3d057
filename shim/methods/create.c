/* Create and Start. A restore runs its processes at once, so it is put off until Start. */
#include "runtime/lifecycle/lifecycle.h"
#include "shim/events.h"
#include "shim/service.h"
#include "shim/store.h"

#define START_FAILED_STATUS 128

static void adopt_container(struct task *task, struct outcome *outcome)
{
	task->name =
		outcome->has_second_name ? store_second_name(&task->arena, task->id) : task->id;
	task->shares_pids = outcome->shares_pids;
	task->idle.period_ms = outcome->idle_ms;
	process_adopt(task->init, outcome->pid, &outcome->handles);
	oom_start(task);
	task->warm.has_key = outcome->has_warm_key;
	if (outcome->handles.zygote >= 0)
		warm_await_exit(task, take_fd(&outcome->handles.zygote));
}

static void answer_with_pid(const struct order *order, const struct outcome *outcome)
{
	Wire__PidResponse response = WIRE__PID_RESPONSE__INIT;

	response.pid = order->process->pid;
	order_answer(order, outcome, &response.base);
}

static int create(struct work *work, struct error *err)
{
	const Wire__CreateRequest *request = work->request;
	struct error ignored;
	int result =
		rootfs_mount(work->arena, request->bundle, request->rootfs, request->n_rootfs, err);

	if (result >= 0)
		result = task_make_container(work, err);
	if (result < 0)
		store_remove(work->arena, request->bundle, &ignored);
	return result;
}

static void created(const struct order *order, struct outcome *outcome)
{
	const Wire__CreateRequest *request = order->request;
	Wire__CreateEvent event = WIRE__CREATE_EVENT__INIT;
	Wire__Streams streams = WIRE__STREAMS__INIT;
	struct task *task = order->task;

	if (outcome->error.code) {
		task->is_deleted = true;
		order_answer(order, outcome, NULL);
		return;
	}
	if (outcome->pid > 0)
		adopt_container(task, outcome);
	task->init->phase = WIRE__PHASE__CREATED;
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
	events_publish("create", "TaskCreate", &event.base);
	answer_with_pid(order, outcome);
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
	} else if (shim.is_shut_down) {
		rpc_fail(rpc, WIRE__CODE__FAILED_PRECONDITION, "the shim is shutting down");
	} else {
		struct task *task = task_new(&arena, request);
		task_run(&(struct order){rpc, request, task, task->init}, &job);
	}
}

static int start_init(struct work *work, struct error *err)
{
	return container_start(&work->container, err);
}

static void init_started(const struct order *order, struct outcome *outcome)
{
	struct task *task = order->task;

	if (outcome->pid > 0)
		adopt_container(task, outcome);
	answer_with_pid(order, outcome);
	process_end_start(task->init, outcome->error.code == 0);
	if (task->init->phase != WIRE__PHASE__RUNNING)
		return;
	idle_start(task);
	if (task->warm.has_key)
		warm_await_file(task);
}

static void exec_started(const struct order *order, struct outcome *outcome)
{
	idle_note_use(order->task, AWAKE_FOR_EXEC);
	if (outcome->error.code == 0)
		process_adopt(order->process, outcome->pid, &outcome->handles);
	else
		process_exited(order->process, START_FAILED_STATUS);
	answer_with_pid(order, outcome);
	process_end_start(order->process, outcome->error.code == 0);
}

void serve_start(const struct order *order)
{
	static const struct task_job start = {start_init, init_started, .locks = true};
	static const struct task_job restore = {task_restore_container, init_started,
						.launches = true};
	static const struct task_job exec = {task_start_exec, exec_started, .launches = true};
	static const struct task_job waking_exec = {task_start_exec, exec_started,
						    .uses_criu = true, .launches = true};

	if (!order_needs_phase(order, WIRE__PHASE__CREATED))
		return;
	order->process->is_starting = true;
	if (process_is_init(order->process))
		task_run(order, order->task->name ? &start : &restore);
	else
		task_run(order, order->task->idle.is_dozing ? &waking_exec : &exec);
}
