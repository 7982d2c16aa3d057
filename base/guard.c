#include "base/guard.h"

#include <signal.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/loop.h"
#include "base/process.h"
#include "base/title.h"

static int await_death(int parent, const struct fd_list *kept)
{
	sigset_t all;

	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, NULL);
	/* Out of the group, which is often what gets killed. */
	setsid();
	title_set("runcage-guard");
	loop_forget();
	if (kept) {
		struct fd_list open = *kept;
		open.fds[open.count++] = parent;
		process_close_others(0, open.fds, open.count);
	}
	return wait_readable(parent, NO_DEADLINE);
}

int guard_start(void (*act)(void *context), void *context, const struct fd_list *kept,
		struct error *err)
{
	auto_close int self = process_open_pid(getpid());
	pid_t pid = self < 0 ? self : or_errno(fork());

	if (pid == 0) {
		if (await_death(self, kept) == 0)
			act(context);
		_exit(0);
	}
	int pidfd = pid < 0 ? pid : process_open_pid(pid);
	if (pid > 0 && pidfd < 0 && kill(pid, SIGKILL) == 0)
		TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
	return pidfd < 0 ? fail(err, pidfd, "start a guard") : pidfd;
}
