#include "base/worker.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/loop.h"
#include "base/process.h"

static _Noreturn void be_worker(const struct job *job, pid_t parent, int socket)
{
	struct fd_list kept = job->kept;
	sigset_t none;

	kept.fds[kept.count++] = socket;
	if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != parent ||
	    process_close_others(3, kept.fds, kept.count) < 0)
		_exit(1);
	loop_forget();
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	job->work(job->context, socket);
	_exit(0);
}

int worker_start(const struct job *job, struct worker *worker, struct error *err)
{
	pid_t parent = getpid();
	int ends[2];

	if (job->kept.count == MAX_SENT_FDS)
		return fail(err, -EMFILE, "keep the descriptors of a worker");
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return fail(err, -errno, "connect a worker");
	auto_close int ours = ends[0], theirs = ends[1];
	pid_t pid = fork();
	if (pid == 0)
		be_worker(job, parent, theirs);
	if (pid < 0)
		return fail(err, -errno, "fork a worker");
	*worker = (struct worker){pid, take_fd(&ours)};
	return 0;
}

void worker_dismiss(struct worker *worker)
{
	if (worker->pid > 0 && kill(worker->pid, SIGKILL) == 0)
		TEMP_FAILURE_RETRY(waitpid(worker->pid, NULL, 0));
	worker->pid = 0;
	close_fd(&worker->socket);
}
