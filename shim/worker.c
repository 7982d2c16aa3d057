/* Whatever may be slow runs in a forked worker, so that the shim itself always answers. */
#include <signal.h>
#include <sys/resource.h>

#include "base/file.h"
#include "base/process.h"
#include "base/worker.h"
#include "shim/task.h"

#define HANDLE_COUNT (sizeof(struct handles) / sizeof(int))
#define SPARE_DESCRIPTORS 64
_Static_assert(HANDLE_COUNT <= MAX_SENT_FDS, "a report is one message");

static struct rlimit inherited_file_limit;

void workers_prepare(void)
{
	getrlimit(RLIMIT_NOFILE, &inherited_file_limit);
	process_raise_file_limit();
}

static int *handle_slots(struct outcome *outcome)
{
	return (int *)&outcome->handles;
}

static void outcome_init(struct outcome *outcome)
{
	memset(outcome, 0, sizeof(*outcome));
	memset(&outcome->handles, -1, sizeof(outcome->handles));
}

static void work_and_report(void *context, int parent)
{
	const struct task *task = context;
	struct arena arena = {};
	struct work work = {task->order.request, task, task->order.process, &arena, NO_CONTAINER};
	struct outcome *outcome = &work.outcome;
	struct fd_list sent = {};
	struct error err = {};

	setrlimit(RLIMIT_NOFILE, &inherited_file_limit);
	outcome_init(outcome);
	if ((task->job->locks &&
	     task_open(task, &arena, LOCK_EXCLUSIVE, &work.container, &err) < 0) ||
	    task->job->work(&work, &err) < 0) {
		if (outcome->handles.logger >= 0)
			process_signal(outcome->handles.logger, SIGKILL);
		outcome_init(outcome);
		outcome->error = err;
		outcome->error.code = err.code ?: -EIO;
	}
	container_close(&work.container);
	for (size_t i = 0; i < HANDLE_COUNT; i++)
		if (handle_slots(outcome)[i] >= 0)
			sent.fds[sent.count++] = handle_slots(outcome)[i];
	send_with_fds(parent, outcome, sizeof(*outcome), sent.fds, sent.count);
}

/* Returns whether the worker is done. */
static bool collect(struct task *task, pid_t reaped)
{
	struct outcome outcome = {};
	struct fd_list received;
	int size = receive_with_fds(task->report.fd, &outcome, sizeof(outcome), &received);

	if (size == -EAGAIN && task->worker != reaped)
		return false;
	watch_close(&task->report);
	if (size != sizeof(outcome)) {
		/* The report may have come without its descriptors. What failed must not run. */
		if (outcome.pid > 0 && outcome.pid != reaped)
			kill(outcome.pid, SIGKILL);
		int code = size == -EMSGSIZE ? -EMFILE : size < 0 ? size : -ECHILD;
		outcome_init(&outcome);
		(void)fail(&outcome.error, code, "get the result of the shim's worker");
	}
	for (size_t i = 0, next = 0; i < HANDLE_COUNT; i++)
		if (handle_slots(&outcome)[i] >= 0)
			handle_slots(&outcome)[i] = received.fds[next++];
	task_end_job(task, &outcome);
	for (size_t i = 0; i < HANDLE_COUNT; i++)
		close_fd(&handle_slots(&outcome)[i]);
	return true;
}

static void on_report(void *task)
{
	collect(task, 0);
}

/* A shim with no descriptor left could not even kill or delete, and so never get one back. */
static bool has_spare_descriptors(void)
{
	int copies[SPARE_DESCRIPTORS], count = 0;

	while (count < SPARE_DESCRIPTORS && (copies[count] = dup(STDIN_FILENO)) >= 0)
		count++;
	for (int i = 0; i < count; i++)
		close(copies[i]);
	return count == SPARE_DESCRIPTORS;
}

void task_run(const struct order *order, const struct task_job *job)
{
	struct task *task = order->task;
	/* After the shim's death `delete` cleans up, so it matters that a worker dies with it. */
	const struct job forked = {
		work_and_report, task, {{order->process->logger, task->idle.sentry.link.fd}, 2}};
	struct worker worker;
	struct outcome failure;

	task->job = job;
	task->order = *order;
	outcome_init(&failure);
	int result = job->launches && !has_spare_descriptors()
			     ? fail(&failure.error, -EMFILE, "add a process to the shim")
			     : worker_start(&forked, &worker, &failure.error);
	if (result < 0) {
		task_end_job(task, &failure);
		return;
	}
	fcntl(worker.socket, F_SETFL, O_NONBLOCK);
	task->worker = worker.pid;
	task->report = (struct watch){worker.socket, on_report, task};
	watch_for(&task->report, POLLIN);
}

void workers_catch_up(pid_t reaped)
{
	/* Finishing one may start and free others, so look at the list afresh each time. */
	for (struct task *task = LIST_FIRST(&tasks); task;)
		task = task->job && collect(task, reaped) ? LIST_FIRST(&tasks)
							  : LIST_NEXT(task, entry);
}
