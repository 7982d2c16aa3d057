/*
 * The guest's own code, run on the host as the sandbox's user, for one request. It serves the files
 * of a guest that has not started or has died, and stands in front of an init with no door.
 */
#include <grp.h>
#include <signal.h>
#include <sys/socket.h>

#include "base/cleanup.h"
#include "base/loop.h"
#include "runtime/linux/credentials.h"
#include "sandbox/call/call.h"
#include "sandbox/call/old_init.h"
#include "sandbox/root/root.h"

struct stand_in_job {
	int workspace, stream, old_door;
};

static void stand_in(void *context, int caller)
{
	const struct stand_in_job *job = context;
	sigset_t all;

	(void)caller;
	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, NULL);
	umask(0022);
	if (caller_is_host_root() &&
	    (setgroups(0, NULL) < 0 || setgid(SANDBOX_UID) < 0 || setuid(SANDBOX_UID) < 0))
		return;
	if (privileges_drop(&(struct error){}) < 0)
		return;
	serve_prepare(job->workspace, old_init_runner(job->old_door));
	serve_stream(job->stream);
	while (serve_is_busy())
		loop_turn();
}

int stand_in_start(const struct guest *guest, struct exchange *exchange, struct error *err)
{
	bool runs_something = exchange->request.kind <= REQUEST_CELL;
	auto_close int door = runs_something ? old_init_open_door(guest->container) : -1;
	int ends[2];

	if (runs_something && door < 0)
		return fail(err, door, "reach session %s", guest->container->id);
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return fail(err, -errno, "connect to the workspace");
	auto_close int ours = ends[0], theirs = ends[1];
	struct stand_in_job context = {guest->meter.workspace, theirs, door};
	const struct job job = {stand_in, &context, {{context.workspace, theirs, door}, 3}};
	return worker_start(&job, &exchange->stand_in, err) ?: take_fd(&ours);
}
