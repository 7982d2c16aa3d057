#include "shim/service.h"

enum need {
	NEEDS_NOTHING,
	NEEDS_TASK,
	/* It may start a job, so it waits until the task has none. */
	NEEDS_TURN,
};

static void serve_shutdown(const struct order *order)
{
	/* It comes after the deletion of each container of a pod. */
	if (LIST_EMPTY(&tasks))
		daemon_shut_down();
	rpc_reply(order->rpc, NULL);
}

static const struct method {
	const char *name;
	const ProtobufCMessageDescriptor *request;
	enum need need;
	void (*serve)(const struct order *order);
} methods[] = {
	{"Create", &wire__create_request__descriptor, NEEDS_NOTHING, serve_create},
	{"Connect", &wire__task_request__descriptor, NEEDS_NOTHING, serve_connect},
	{"Shutdown", &wire__task_request__descriptor, NEEDS_NOTHING, serve_shutdown},
	{"State", &wire__process_request__descriptor, NEEDS_TASK, serve_state},
	{"Wait", &wire__process_request__descriptor, NEEDS_TASK, serve_wait},
	{"Pids", &wire__task_request__descriptor, NEEDS_TASK, serve_pids},
	{"Stats", &wire__task_request__descriptor, NEEDS_TASK, serve_stats},
	{"Exec", &wire__exec_request__descriptor, NEEDS_TASK, serve_exec},
	{"Kill", &wire__kill_request__descriptor, NEEDS_TASK, serve_kill},
	{"ResizePty", &wire__resize_request__descriptor, NEEDS_TASK, serve_resize},
	{"CloseIO", &wire__close_request__descriptor, NEEDS_TASK, serve_close},
	{"Start", &wire__process_request__descriptor, NEEDS_TURN, serve_start},
	{"Delete", &wire__process_request__descriptor, NEEDS_TURN, serve_delete},
	{"Pause", &wire__task_request__descriptor, NEEDS_TURN, serve_pause},
	{"Resume", &wire__task_request__descriptor, NEEDS_TURN, serve_resume},
	{"Checkpoint", &wire__checkpoint_request__descriptor, NEEDS_TURN, serve_checkpoint},
	{"Update", &wire__update_request__descriptor, NEEDS_TURN, serve_update},
};

static const struct method *find_method(const Wire__Request *request)
{
	/* The two versions differ in their names only. */
	if (!text_is(request->service, "containerd.task.v2.Task") &&
	    !text_is(request->service, "containerd.task.v3.Task"))
		return NULL;
	for_each_in_array(method, methods)
		if (text_is(method->name, request->method))
			return method;
	return NULL;
}

static const char *text_field(ProtobufCMessage *message, const char *name)
{
	const char **field = message_field(message, name, PROTOBUF_C_TYPE_STRING);

	return field ? *field : "";
}

void service_handle(struct rpc *rpc)
{
	const Wire__Request *envelope = rpc->request;
	const struct method *method = find_method(envelope);

	if (!method) {
		rpc_fail(rpc, WIRE__CODE__UNIMPLEMENTED, "there is no method %s/%s",
			 envelope->service, envelope->method);
		return;
	}
	ProtobufCMessage *request = message_unpack(&rpc->arena, method->request, envelope->payload);
	if (!request) {
		rpc_fail(rpc, WIRE__CODE__INVALID_ARGUMENT, "the request of %s is malformed",
			 method->name);
		return;
	}

	const char *id = text_field(request, "id"), *exec_id = text_field(request, "exec_id");
	struct order order = {.rpc = rpc, .request = request, .task = task_find(id)};

	order.process = order.task ? task_find_process(order.task, exec_id) : NULL;
	if (method->need != NEEDS_NOTHING && !order.task)
		rpc_fail(rpc, WIRE__CODE__NOT_FOUND, "task %s does not exist", id);
	else if (method->need != NEEDS_NOTHING && !order.process)
		rpc_fail(rpc, WIRE__CODE__NOT_FOUND, "process %s does not exist", exec_id);
	else if (method->need == NEEDS_TURN && order.task->job)
		rpc_park(rpc, &order.task->turns);
	else
		method->serve(&order);
}

bool order_needs_phase(const struct order *order, Wire__Phase phase)
{
	static const char *const names[] = {
		[WIRE__PHASE__CREATING] = "being created",
		[WIRE__PHASE__CREATED] = "not started",
		[WIRE__PHASE__RUNNING] = "running",
		[WIRE__PHASE__STOPPED] = "stopped",
	};
	const struct process *process = order->process;
	bool is_init = process_is_init(process);

	if (process->phase == phase)
		return true;
	rpc_fail(order->rpc, WIRE__CODE__FAILED_PRECONDITION, "%s: %s %s is %s",
		 order->rpc->request->method, is_init ? "task" : "process",
		 is_init ? order->task->id : process->exec_id, names[process->phase]);
	return false;
}
