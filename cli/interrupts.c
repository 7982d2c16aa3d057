#include <signal.h>

#include "cli/command.h"

static sigset_t held;

void interrupts_hold(void)
{
	static const int interrupts[] = {SIGINT, SIGTERM};
	struct sigaction action;
	sigset_t blocked;

	sigprocmask(SIG_BLOCK, NULL, &blocked);
	/* A shell's background job ignores SIGINT, and would be sent it if it were blocked. */
	for_each_in_array(number, interrupts)
		if (!sigismember(&blocked, *number) && sigaction(*number, NULL, &action) == 0 &&
		    action.sa_handler != SIG_IGN)
			sigaddset(&held, *number);
	sigprocmask(SIG_BLOCK, &held, NULL);
}

void interrupts_release(void)
{
	if (!sigisemptyset(&held))
		sigprocmask(SIG_UNBLOCK, &held, NULL);
	sigemptyset(&held);
}
