#include "sandbox/janitor.h"

#include <signal.h>

#include "base/clock.h"
#include "runtime/lifecycle/lifecycle.h"

/* The maker may have been killed before it found that somebody else had taken the id. */
static bool is_anothers(const char *root, const char *id, pid_t maker)
{
	auto_arena struct arena arena = {};
	auto_container struct container container = NO_CONTAINER;

	return container_open(&arena, root, id, UNLOCKED, &container, &(struct error){}) == 0 &&
	       container.record.creator.pid != maker;
}

/* It keeps the output streams, so that whoever reads them to their end finds everything gone. */
static _Noreturn void attend(int maker, pid_t makers_pid, const char *root, const char *id)
{
	struct error err;

	/* Out of the group, which is often what gets killed. */
	setsid();
	close(STDIN_FILENO);
	process_close_others(STDERR_FILENO + 1, &maker, 1);
	wait_readable(maker, NO_DEADLINE);
	_exit(!is_anothers(root, id, makers_pid) && container_delete(root, id, true, &err) < 0);
}

int janitor_start(const char *root, const char *id, struct janitor *janitor, struct error *err)
{
	pid_t own = getpid();
	auto_close int maker = process_open_pid(own);
	pid_t pid = maker < 0 ? maker : process_clone(0, -1, &janitor->pidfd);

	if (pid == 0)
		attend(maker, own, root, id);
	return pid < 0 ? fail(err, pid, "start the process that cleans up") : 0;
}

void janitor_dismiss(struct janitor *janitor)
{
	process_dismiss(&janitor->pidfd);
}
