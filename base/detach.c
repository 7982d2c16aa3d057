#include "base/detach.h"

#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/error.h"
#include "base/file.h"
#include "base/loop.h"
#include "base/process.h"
#include "base/title.h"

int detach_fork_child(const char *name)
{
	pid_t child = or_errno(fork());

	if (child != 0)
		return child;
	setsid();
	if (name)
		title_set(name);
	process_reset_signals();
	loop_forget();
	return 0;
}

int detach_fork(const char *name, int cgroup)
{
	pid_t middle = detach_fork_child(name);
	int pidfd;

	if (middle > 0)
		TEMP_FAILURE_RETRY(waitpid(middle, NULL, 0));
	if (middle != 0)
		return middle;
	/* The first fork has left no other thread, so malloc() is usable after a clone. */
	pid_t pid = cgroup < 0 ? -1 : process_clone(0, cgroup, &pidfd);
	if (pid > 0 || (pid < 0 && fork() != 0))
		_exit(0);
	return 0;
}

int detach_let_go(const int *kept, size_t count)
{
	int result = process_close_others(0, kept, count) ?: or_errno(chdir("/"));
	auto_close int null = -1;

	warning_set_handler(NULL);
	/* Each open takes the lowest number that is free. */
	while (result >= 0 && null <= STDERR_FILENO)
		result = null = or_errno(open("/dev/null", O_RDWR));
	return result < 0 ? result : 0;
}
