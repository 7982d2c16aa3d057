#include "shim/worker.h"

#include <signal.h>
#include <sys/resource.h>

#include "base/file.h"
#include "base/process.h"
#include "base/worker.h"

#define HANDLE_COUNT (sizeof(struct handles) / sizeof(int))
#define SPARE_DESCRIPTORS 64
_Static_assert(HANDLE_COUNT <= MAX_SENT_FDS, "a report is one message");

static LIST_HEAD(, task_worker) workers;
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

static void work_and_report(void *context, int shim)
{
	const struct task_worker *worker = context;
	struct outcome outcome;
	struct arena arena = {};
	struct fd_list sent = {};
	struct error err = {};

	setrlimit(RLIMIT_NOFILE, &inherited_file_limit);
	outcome_init(&outcome);
	if (worker->work(worker->context, &arena, &outcome, &err) < 0) {
		if (outcome.handles.logger >= 0)
			process_signal(outcome.handles.logger, SIGKILL);
		outcome_init(&outcome);
		outcome.error = err;
		outcome.error.code = err.code ?: -EIO;
	}
	for (size_t i = 0; i < HANDLE_COUNT; i++)
		if (handle_slots(&outcome)[i] >= 0)
			sent.fds[sent.count++] = handle_slots(&outcome)[i];
	send_with_fds(shim, &outcome, sizeof(outcome), sent.fds, sent.count);
}

/* Returns whether the worker is done. */
static bool collect(struct task_worker *worker, pid_t reaped)
{
	struct outcome outcome = {};
	struct fd_list received;
	int size = receive_with_fds(worker->report.fd, &outcome, sizeof(outcome), &received);

	if (size == -EAGAIN && worker->pid != reaped)
		return false;
	watch_close(&worker->report);
	LIST_REMOVE(worker, entry);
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
	worker->done(worker->context, &outcome);
	for (size_t i = 0; i < HANDLE_COUNT; i++)
		close_fd(&handle_slots(&outcome)[i]);
	return true;
}

static void on_report(void *worker)
{
	collect(worker, 0);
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

void task_worker_start(struct task_worker *worker)
{
	/* After the shim's death `delete` cleans up, so it matters that a worker dies with it. */
	const struct job job = {work_and_report, worker, {{worker->kept}, 1}};
	struct worker started;
	struct outcome failure;

	outcome_init(&failure);
	int result = worker->launches && !has_spare_descriptors()
			     ? fail(&failure.error, -EMFILE, "add a process to the shim")
			     : worker_start(&job, &started, &failure.error);
	if (result < 0) {
		worker->done(worker->context, &failure);
		return;
	}
	fcntl(started.socket, F_SETFL, O_NONBLOCK);
	worker->pid = started.pid;
	worker->report = (struct watch){started.socket, on_report, worker};
	watch_for(&worker->report, POLLIN);
	LIST_INSERT_HEAD(&workers, worker, entry);
}

void workers_catch_up(pid_t reaped)
{
	/* Finishing one may start and free others, so look at the list afresh each time. */
	for (struct task_worker *worker = LIST_FIRST(&workers); worker;)
		worker = collect(worker, reaped) ? LIST_FIRST(&workers) : LIST_NEXT(worker, entry);
}
