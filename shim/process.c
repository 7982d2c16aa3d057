#include "shim/process.h"

#include <sys/ioctl.h>

#include "base/file.h"
#include "shim/daemon.h"
#include "shim/events.h"
#include "shim/task.h"

struct process *process_new(struct arena *arena, struct task *task, const char *exec_id,
			    const struct stream_names *names)
{
	struct process *process = arena_new(arena, struct process);

	*process = (struct process){
		.arena = *arena,
		.task = task,
		.exec_id = exec_id,
		.names = *names,
		.pidfd = -1,
		.terminal = -1,
		.logger = -1,
	};
	*arena = (struct arena){};
	rpc_queue_init(&process->waiters);
	LIST_INSERT_HEAD(&task->processes, process, entry);
	return process;
}

void process_finish_streams(struct process *process)
{
	copier_stop(process->copiers[STDIN_FILENO]);
	copier_finish(process->copiers[STDOUT_FILENO]);
	copier_finish(process->copiers[STDERR_FILENO]);
	close_fd(&process->terminal);
}

void process_free(struct process *process)
{
	struct arena arena = process->arena;

	for (struct rpc *rpc; (rpc = rpc_unpark(&process->waiters));)
		rpc_fail(rpc, WIRE__CODE__NOT_FOUND, "the process was deleted before it ran");
	process_finish_streams(process);
	close_fd(&process->pidfd);
	close_fd(&process->logger);
	LIST_REMOVE(process, entry);
	arena_release(&arena);
	heap_trim_soon();
}

void process_adopt(struct process *process, pid_t pid, struct handles *handles)
{
	process->pid = pid;
	process->pidfd = take_fd(&handles->process);
	process->terminal = take_fd(&handles->terminal);
	process->logger = take_fd(&handles->logger);
	for (int i = 0; i < STREAM_COUNT; i++) {
		if (handles->streams[i].source < 0)
			continue;
		copier_start(&process->copiers[i], handles->streams[i]);
		handles->streams[i] = (struct copier_ends){-1, -1, -1};
	}
	if (process->input_is_closed)
		process_close_input(process);
	if (process->terminal_size.width || process->terminal_size.height)
		process_resize(process, process->terminal_size);
}

void process_wait(struct process *process, struct rpc *rpc)
{
	Wire__WaitResponse response = WIRE__WAIT_RESPONSE__INIT;

	if (process->phase != WIRE__PHASE__STOPPED) {
		rpc_park(rpc, &process->waiters);
		return;
	}
	response.exit_status = process->exit_status;
	response.exited_at = &process->exited_at;
	rpc_reply(rpc, &response.base);
}

static void announce_exit(struct process *process)
{
	Wire__ExitEvent event = WIRE__EXIT_EVENT__INIT;

	process->phase = WIRE__PHASE__STOPPED;
	copier_stop(process->copiers[STDIN_FILENO]);
	copier_flush(process->copiers[STDOUT_FILENO]);
	copier_flush(process->copiers[STDERR_FILENO]);

	event.id = wire_text(process->task->id);
	event.process_id = process_is_init(process) ? event.id : wire_text(process->exec_id);
	event.pid = process->pid;
	event.exit_status = process->exit_status;
	event.exited_at = &process->exited_at;
	if (process->pid > 0 || process_is_init(process))
		events_publish("exit", "TaskExit", &event.base);
	for (struct rpc *rpc; (rpc = rpc_unpark(&process->waiters));)
		process_wait(process, rpc);
}

void process_end_start(struct process *process, bool has_started)
{
	Wire__StartEvent start = WIRE__START_EVENT__INIT;
	Wire__ExecEvent exec = WIRE__EXEC_EVENT__INIT;

	process->is_starting = false;
	if (has_started) {
		process->phase = WIRE__PHASE__RUNNING;
		start.id = exec.id = wire_text(process->task->id);
		start.pid = exec.pid = process->pid;
		exec.exec_id = wire_text(process->exec_id);
		if (process_is_init(process))
			events_publish("start", "TaskStart", &start.base);
		else
			events_publish("exec-started", "TaskExecStarted", &exec.base);
	}
	if (process->has_exited)
		announce_exit(process);
}

void process_exited(struct process *process, int exit_status)
{
	if (process->has_exited)
		return;
	process->has_exited = true;
	process->exit_status = exit_status;
	process->exited_at = wire_time_now();
	if (!process->is_starting)
		announce_exit(process);
}

void process_close_input(struct process *process)
{
	process->input_is_closed = true;
	copier_drop_stand_in(process->copiers[STDIN_FILENO]);
}

int process_resize(struct process *process, struct oci_console_size size)
{
	const struct winsize window = {.ws_row = size.height, .ws_col = size.width};

	process->terminal_size = size;
	return process->terminal < 0 ? 0 : or_errno(ioctl(process->terminal, TIOCSWINSZ, &window));
}
