/* Delete, of a task or of a process that Exec has added. */
#include "runtime/state/notice.h"
#include "shim/events.h"
#include "shim/service.h"
#include "shim/store.h"

static void answer_with_exit(const struct order *order, const struct outcome *outcome)
{
	Wire__DeleteResponse response = WIRE__DELETE_RESPONSE__INIT;
	struct process *process = order->process;

	response.pid = process->pid;
	response.exit_status = process->exit_status;
	response.exited_at = process->has_exited ? &process->exited_at : NULL;
	order_answer(order, outcome, &response.base);
}

static int remove_task(struct work *work, struct error *err)
{
	const struct task *task = work->task;
	struct error ignored;

	/* For its monitor. */
	if (task->init->has_exited &&
	    task_open(task, work->arena, UNLOCKED, &work->container, &ignored) >= 0)
		container_notify(&work->container, NOTICE_EXITED, task->init->exit_status, NULL,
				 &ignored);
	int result = store_remove(work->arena, task->request->bundle, err);
	logger_end(task->init->logger);
	return result;
}

static void task_removed(const struct order *order, struct outcome *outcome)
{
	Wire__DeleteEvent event = WIRE__DELETE_EVENT__INIT;
	struct task *task = order->task;
	struct process *process;

	if (!outcome->error.code) {
		/* These have been killed just now, and are reaped later. The init comes last. */
		LIST_FOREACH(process, &task->processes, entry)
		if (process->pid > 0 || process_is_init(process))
			process_exited(process, KILLED_STATUS);
		event.id = wire_text(task->id);
		event.pid = task->init->pid;
		event.exit_status = task->init->exit_status;
		event.exited_at = &task->init->exited_at;
		events_publish("delete", "TaskDelete", &event.base);
		task->is_deleted = true;
	}
	answer_with_exit(order, outcome);
}

static int end_logger(struct work *work, struct error *err)
{
	(void)err;
	logger_end(work->process->logger);
	return 0;
}

static void exec_removed(const struct order *order, struct outcome *outcome)
{
	answer_with_exit(order, outcome);
	process_free(order->process);
}

void serve_delete(const struct order *order)
{
	static const struct task_job container_job = {remove_task, task_removed};
	static const struct task_job logger_job = {end_logger, exec_removed};
	struct process *process = order->process;

	if (process->phase != WIRE__PHASE__CREATED &&
	    !order_needs_phase(order, WIRE__PHASE__STOPPED))
		return;
	process_finish_streams(process);
	if (process_is_init(process))
		task_run(order, &container_job);
	else if (process->logger >= 0)
		task_run(order, &logger_job);
	else
		exec_removed(order, &(struct outcome){});
}
