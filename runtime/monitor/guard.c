/* The kernel cannot tie a container to a process that is not its parent, so a second one does. */
#include <signal.h>
#include <sys/prctl.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "runtime/lifecycle/lifecycle.h"
#include "runtime/monitor/state.h"

void supervisor_kill(struct container *container)
{
	struct error ignored;

	/* It may have been restored since the record was read. */
	container_lock(container, UNLOCKED, &ignored);
	container_kill(container, SIGKILL, true, &ignored);
}

static _Noreturn void stand_guard(struct supervisor *supervisor, int watched)
{
	struct audit_log *log = &supervisor->audit.log;
	const int kept[] = {supervisor->container.dir, watched, log->fd};
	sigset_t all;

	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, NULL);
	prctl(PR_SET_NAME, "runcage-guard");
	process_close_others(3, kept, COUNT_OF(kept));
	wait_readable(watched, NO_DEADLINE);

	supervisor_kill(&supervisor->container);
	audit_exit(log, 128 + SIGKILL, "the supervisor died");
	audit_log_flush(log);
	_exit(0);
}

int guard_start(struct supervisor *supervisor, struct error *err)
{
	auto_close int self = process_open_pid(getpid());
	pid_t pid = self < 0 ? self : process_clone(0, -1, &supervisor->guard);

	if (pid == 0)
		stand_guard(supervisor, self);
	return pid < 0 ? fail(err, pid, "start the supervisor's guard") : 0;
}

void guard_dismiss(struct supervisor *supervisor)
{
	process_dismiss(&supervisor->guard);
}
