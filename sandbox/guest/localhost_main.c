/*
 * runcage-localhost PROGRAM [ARGUMENT...]: for a container under gVisor that has no init of
 * runcage's. It takes the ports, leaves a child to forward them, and becomes the program.
 */
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>

#include "base/file.h"
#include "base/loop.h"
#include "sandbox/guest/localhost.h"

#define OWN_FAILURE 125
#define CANNOT_RUN 126
#define NOT_FOUND 127

static _Noreturn void forward(void)
{
	sigset_t all;

	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, NULL);
	setsid();
	close_range(STDIN_FILENO, STDERR_FILENO, 0);
	for (;;)
		loop_turn();
}

int main(int argc, char **argv)
{
	int result = argc < 2 ? -EINVAL : localhost_forward();

	/* With no signal at its end, so that the program's wait() does not count it as a child. */
	if (result == 0 && (result = or_errno(syscall(SYS_clone, 0, 0, 0, 0, 0))) == 0)
		forward();
	if (result < 0) {
		fprintf(stderr, "runcage: forward localhost: %s\n", strerror(-result));
		return OWN_FAILURE;
	}
	execvp(argv[1], argv + 1);
	result = errno;
	fprintf(stderr, "runcage: execute %s: %s\n", argv[1], strerror(result));
	return result == ENOENT ? NOT_FOUND : CANNOT_RUN;
}
