/* Exec, which only adds a process, and the Start of such a process. */
#include "runtime/lifecycle/lifecycle.h"
#include "shim/events.h"
#include "shim/service.h"

static void add_process(struct task *task, ProtobufCBinaryData payload)
{
	struct arena arena = {};
	/* Once more, into memory that the process can keep. */
	const Wire__ExecRequest *request =
		message_unpack(&arena, &wire__exec_request__descriptor, payload);
	const struct stream_names names = {{request->input, request->output, request->errors},
					   request->terminal};
	struct process *process = process_new(&arena, task, request->new_exec_id, &names);
	Wire__ExecEvent event = WIRE__EXEC_EVENT__INIT;

	process->description = request->process;
	process->phase = WIRE__PHASE__CREATED;
	event.id = request->id;
	event.exec_id = request->new_exec_id;
	events_publish("exec-added", "TaskExecAdded", &event.base);
}

void serve_exec(const struct order *order)
{
	const Wire__ExecRequest *request = order->request;
	struct rpc *rpc = order->rpc;

	if (!*request->new_exec_id || !request->process) {
		rpc_fail(rpc, WIRE__CODE__INVALID_ARGUMENT, "Exec needs an id and a process");
	} else if (task_find_process(order->task, request->new_exec_id)) {
		rpc_fail(rpc, WIRE__CODE__ALREADY_EXISTS, "process %s already exists",
			 request->new_exec_id);
	} else if (order->process->phase == WIRE__PHASE__CREATED ||
		   order_needs_phase(order, WIRE__PHASE__RUNNING)) {
		add_process(order->task, rpc->request->payload);
		rpc_reply(rpc, NULL);
	}
}

int task_start_exec(struct work *work, struct error *err)
{
	static const char name[] = "the process of Exec";
	const struct process *process = work->process;
	struct oci_console_size size = process->terminal_size;
	struct arena *arena = work->arena;
	struct exec_request request = {.process = arena_new(arena, struct oci_process)};
	struct container *container = &work->container;
	struct handles *handles = &work->outcome.handles;
	struct launched_process launched = NO_PROCESS;
	bool wakes = work->task->idle.is_dozing;
	struct launch_io io = {};
	struct json *root;

	/* The streams come first: a client waits for them to open, even after a failure. */
	if (streams_open(arena, &process->names, work->task->id, &io, handles, err) < 0 ||
	    any_parse_json(arena, name, process->description, &root, err) < 0 ||
	    process_from_json(arena, name, root, request.process, err) < 0)
		return err->code;
	request.process->terminal = process->names.terminal;
	if (process->names.terminal && size.width)
		request.process->console_size = &size;

	if (task_open(work->task, arena, wakes ? LOCK_EXCLUSIVE : LOCK_SHARED, container, err) < 0)
		return err->code;
	if (wakes && container_dozes(container) && container_resume(container, NULL, err) < 0)
		return err->code;
	if (container_exec(container, &request, &io, &launched, err) < 0)
		return err->code;
	work->outcome.pid = launched.pid;
	return streams_connect(&launched, handles, err);
}
