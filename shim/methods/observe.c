/* State, Wait, Pids, Stats and Connect: they change nothing, and never wait for a job. */
#include "shim/service.h"

void serve_state(const struct order *order)
{
	Wire__StateResponse response = WIRE__STATE_RESPONSE__INIT;
	struct process *process = order->process;
	struct task *task = order->task;

	task_refresh(task);
	response.id = wire_text(process_is_init(process) ? task->id : process->exec_id);
	response.exec_id = wire_text(process->exec_id);
	response.bundle = task->request->bundle;
	response.pid = process->pid;
	response.phase = process->phase == WIRE__PHASE__RUNNING && task->is_paused
				 ? WIRE__PHASE__PAUSED
				 : process->phase;
	response.input = wire_text(process->names.of[STDIN_FILENO]);
	response.output = wire_text(process->names.of[STDOUT_FILENO]);
	response.errors = wire_text(process->names.of[STDERR_FILENO]);
	response.terminal = process->names.terminal;
	if (process->phase == WIRE__PHASE__STOPPED) {
		response.exit_status = process->exit_status;
		response.exited_at = &process->exited_at;
	}
	rpc_reply(order->rpc, &response.base);
}

void serve_wait(const struct order *order)
{
	process_wait(order->process, order->rpc);
}

static Wire__ProcessInfo *describe(struct arena *arena, const struct task *task, pid_t pid)
{
	Wire__ProcessInfo *info = message_new(arena, &wire__process_info__descriptor);
	Wire__ProcessDetails details = WIRE__PROCESS_DETAILS__INIT;
	struct process *process;

	info->pid = pid;
	LIST_FOREACH(process, &task->processes, entry)
	{
		if (process->pid != pid || process->has_exited || process_is_init(process))
			continue;
		details.exec_id = wire_text(process->exec_id);
		info->details = any_new(arena, "containerd.runc.v1.ProcessDetails", &details.base);
	}
	return info;
}

void serve_pids(const struct order *order)
{
	Wire__PidsResponse response = WIRE__PIDS_RESPONSE__INIT;
	auto_container struct container container = NO_CONTAINER;
	struct arena *arena = &order->rpc->arena;
	const struct task *task = order->task;
	pid_list pids = {};
	struct error err;

	if (task->name && (task_open(task, arena, UNLOCKED, &container, &err) < 0 ||
			   cgroup_processes(arena, &container.record.cgroup, &pids, &err) < 0)) {
		rpc_fail(order->rpc, WIRE__CODE__UNKNOWN, "%s", err.message);
		return;
	}
	/*
	 * At its start, containerd 2 deletes a task that lists nothing. That would be the end of
	 * one that hibernates, and lose the exit status of one that has ended meanwhile.
	 */
	if (pids.count == 0 && task->init->pid > 0)
		*array_push(arena, &pids) = task->init->pid;
	response.processes = arena_alloc(arena, pids.count, sizeof(Wire__ProcessInfo *));
	for_each(pid, pids)
		response.processes[response.n_processes++] = describe(arena, task, *pid);
	rpc_reply(order->rpc, &response.base);
}

void serve_stats(const struct order *order)
{
	Wire__StatsResponse response = WIRE__STATS_RESPONSE__INIT;
	auto_container struct container container = NO_CONTAINER;
	struct arena *arena = &order->rpc->arena;
	struct error err;

	if (task_open(order->task, arena, UNLOCKED, &container, &err) < 0) {
		rpc_fail(order->rpc, WIRE__CODE__UNKNOWN, "%s", err.message);
		return;
	}
	response.stats = metrics_read(arena, &container.record.cgroup);
	rpc_reply(order->rpc, &response.base);
}

void serve_connect(const struct order *order)
{
	Wire__ConnectResponse response = WIRE__CONNECT_RESPONSE__INIT;

	response.shim_pid = getpid();
	response.task_pid = order->task ? order->task->init->pid : 0;
	response.version = PACKAGE_VERSION;
	rpc_reply(order->rpc, &response.base);
}
