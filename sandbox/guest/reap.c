#include "sandbox/guest/reap.h"

#include <sys/wait.h>

bool init_reap(pid_t command, struct init_report *report)
{
	bool ended = false;
	int status;

	for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG | __WALL)) > 0;) {
		/* A child can make the init its tracer, and a stop is no end. */
		if (WIFSTOPPED(status))
			continue;
		if (WIFSIGNALED(status))
			report->fatal_signals |= 1ULL << (WTERMSIG(status) - 1);
		if (pid == command) {
			report->status = status;
			ended = true;
		}
	}
	return ended;
}
