#include "shim/worker.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include "base/file.h"
#include "base/process.h"

#define HANDLE_COUNT (sizeof(struct handles) / sizeof(int))
#define SPARE_DESCRIPTORS 64
_Static_assert(HANDLE_COUNT <= MAX_SENT_FDS, "a report is one message");

static LIST_HEAD(, errand) workers;
static struct rlimit inherited_file_limit;

void workers_prepare(void)
{
	getrlimit(RLIMIT_NOFILE, &inherited_file_limit);
	rlim_t most = inherited_file_limit.rlim_max;
	setrlimit(RLIMIT_NOFILE, &(struct rlimit){most, most});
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

static _Noreturn void be_worker(struct errand *worker, pid_t shim, int report)
{
	struct outcome outcome;
	struct arena arena = {};
	struct fd_list sent = {};
	struct error err = {};
	sigset_t none;

	/* After the shim's death `delete` cleans up, and must not race with its workers. */
	if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != shim ||
	    process_close_others(3, (int[]){report, worker->kept}, 2) < 0)
		_exit(1);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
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
	_exit(send_with_fds(report, &outcome, sizeof(outcome), sent.fds, sent.count) < 0);
}

static void give_up(struct errand *worker, int code, const char *what)
{
	struct outcome outcome;

	outcome_init(&outcome);
	(void)fail(&outcome.error, code, "%s", what);
	worker->done(worker->context, &outcome);
}

/* Returns whether the worker is done. */
static bool collect(struct errand *worker, pid_t reaped)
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
		give_up(worker, code, "get the result of the shim's worker");
		return true;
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

void errand_start(struct errand *worker)
{
	pid_t shim = getpid();
	int ends[2];

	if (worker->launches && !has_spare_descriptors()) {
		give_up(worker, -EMFILE, "add a process to the shim");
		return;
	}
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) < 0) {
		give_up(worker, -errno, "connect a worker");
		return;
	}
	auto_close int ours = ends[0], theirs = ends[1];
	worker->pid = fork();
	if (worker->pid == 0)
		be_worker(worker, shim, theirs);
	if (worker->pid < 0) {
		give_up(worker, -errno, "fork a worker");
		return;
	}
	worker->report = (struct watch){take_fd(&ours), on_report, worker};
	watch_for(&worker->report, POLLIN);
	LIST_INSERT_HEAD(&workers, worker, entry);
}

void workers_catch_up(pid_t reaped)
{
	/* Finishing one may start and free others, so look at the list afresh each time. */
	for (struct errand *worker = LIST_FIRST(&workers); worker;)
		worker = collect(worker, reaped) ? LIST_FIRST(&workers) : LIST_NEXT(worker, entry);
}
