#include "runtime/sandbox/janitor.h"

#include <signal.h>

#include "base/clock.h"
#include "runtime/lifecycle/lifecycle.h"

/* It keeps the output streams, so that whoever reads them to their end finds everything gone. */
static _Noreturn void attend(int maker, const char *root, const char *id)
{
	struct error err;

	/* Out of the group, which is often what gets killed. */
	setsid();
	close(STDIN_FILENO);
	process_close_others(STDERR_FILENO + 1, &maker, 1);
	wait_readable(maker, NO_DEADLINE);
	_exit(container_delete(root, id, true, &err) < 0);
}

int janitor_start(const char *root, const char *id, struct janitor *janitor, struct error *err)
{
	auto_close int maker = process_open_pid(getpid());
	pid_t pid = maker < 0 ? maker : process_clone(0, -1, &janitor->pidfd);

	if (pid == 0)
		attend(maker, root, id);
	return pid < 0 ? fail(err, pid, "start the process that cleans up") : 0;
}

void janitor_dismiss(struct janitor *janitor)
{
	process_dismiss(&janitor->pidfd);
}
