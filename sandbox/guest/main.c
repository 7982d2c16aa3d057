/*
 * runcage-init [COMMAND [ARG...]]: the first process of a sandbox. It reaps, passes on signals from
 * outside and reports how the command ended. When it exits, the kernel ends all the others.
 */
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "sandbox/guest/reap.h"
#include "sandbox/session/inside.h"

#define OWN_FAILURE 125

/* Reaps until `command` ends, and returns 0, or until a signal comes from outside the sandbox. */
static int next_outside_signal(const sigset_t *signals, pid_t command, struct init_report *report)
{
	for (;;) {
		siginfo_t info;
		int signal = sigwaitinfo(signals, &info);

		if (signal == SIGCHLD && init_reap(command, report))
			return 0;
		if (signal > 0 && info.si_code == SI_USER && info.si_pid == 0)
			return signal;
	}
}

static int spawn(char **argv, pid_t *command)
{
	posix_spawnattr_t attributes;
	sigset_t none;

	sigemptyset(&none);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &none);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
	return posix_spawnp(command, argv[0], NULL, &attributes, argv, environ);
}

static int run(const sigset_t *signals, char **argv)
{
	/* Static, so that its padding is zero too. */
	static struct init_report report = {.version = INIT_PROTOCOL_VERSION};
	pid_t command;
	char go;

	if (fcntl(INIT_CHANNEL_FD, F_SETFD, FD_CLOEXEC) < 0 || read(INIT_CHANNEL_FD, &go, 1) != 1)
		return OWN_FAILURE;
	report.start_error = spawn(argv, &command);
	if (!report.start_error) {
		/* So that a writer learns when the command closes its input. */
		close(STDIN_FILENO);
		for (int signal; (signal = next_outside_signal(signals, command, &report));)
			kill(command, signal);
	}
	if (getpid() == 1)
		kill(-1, SIGKILL);
	if (send(INIT_CHANNEL_FD, &report, sizeof(report), MSG_NOSIGNAL) < 0)
		return OWN_FAILURE;
	/* systemd removes an empty cgroup, so stay until its figures have been read. */
	return read(INIT_CHANNEL_FD, &go, 1) < 0 ? OWN_FAILURE : 0;
}

int main(int argc, char **argv)
{
	sigset_t signals;

	/* The command has the same user; this keeps it from the init's memory and descriptors. */
	if (prctl(PR_SET_DUMPABLE, 0) < 0)
		return OWN_FAILURE;
	sigfillset(&signals);
	sigprocmask(SIG_SETMASK, &signals, NULL);
	return argc > 1 ? run(&signals, argv + 1) : session_serve(&signals);
}
