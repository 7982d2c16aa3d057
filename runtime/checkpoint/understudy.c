#include "runtime/checkpoint/understudy.h"

#include <sys/prctl.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/process.h"

void criu_link_let_go(struct criu_link *link)
{
	close_fd(&link->channel);
	criu_await_end(link);
}

int understudy_start(struct criu_link link,
		     void (*take_over)(void *context, struct criu_link *link), void *context,
		     struct error *err)
{
	auto_close int driver = process_open_pid(getpid());
	int pidfd = -1;
	pid_t pid = driver < 0 ? driver : process_clone(0, -1, &pidfd);

	if (pid != 0)
		return pid < 0 ? fail(err, pid, "start the process that watches CRIU") : pidfd;
	/* Out of the group, which is often what gets killed. */
	setsid();
	prctl(PR_SET_NAME, "runcage-watch");
	if (wait_readable(driver, NO_DEADLINE) < 0)
		_exit(1);
	if (take_over)
		take_over(context, &link);
	criu_link_let_go(&link);
	_exit(0);
}
