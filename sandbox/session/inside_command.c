/* Each command has a subreaper of its own, so no child can get away from it by being orphaned. */
#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/process.h"
#include "sandbox/guest/reap.h"
#include "sandbox/session/inside.h"

#define MAX_ARGUMENT_BYTES (16 << 20)
#define MAX_DEPTH 256

int inside_spawn(char *const *argv, const int *fds, int count, pid_t *pid)
{
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	sigset_t none;

	sigemptyset(&none);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &none);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSID);
	posix_spawn_file_actions_init(&actions);
	for (int number = 0; number < count; number++)
		posix_spawn_file_actions_adddup2(&actions, fds[number], number);
	int result = posix_spawnp(pid, argv[0], &actions, &attributes, argv, environ);
	posix_spawn_file_actions_destroy(&actions);
	posix_spawnattr_destroy(&attributes);
	return result;
}

static int start(const int slots[SLOTS], pid_t *command)
{
	auto_buffer struct buffer text = {};
	size_t count = 0;
	int result = read_all(slots[SLOT_TEXT], MAX_ARGUMENT_BYTES, &text);

	if (result < 0 || !text.size)
		return result < 0 ? -result : EINVAL;
	auto_free char **argv = calloc(text.size + 1, sizeof(*argv));
	if (!argv)
		return ENOMEM;
	for (size_t at = 0; at < text.size; at += strlen(text.bytes + at) + 1)
		argv[count++] = text.bytes + at;
	return inside_spawn(argv, &slots[SLOT_STDIN], 3, command);
}

/* False if the caller has given up first. */
static bool wait_for(pid_t command, int answer, const sigset_t *signals, struct init_report *report)
{
	struct pollfd watched[] = {{answer, POLLIN}, {signalfd(-1, signals, 0), POLLIN}};
	struct signalfd_siginfo info;

	while (!init_reap(command, report))
		if (watched[1].fd < 0 || (poll(watched, 2, -1) > 0 && watched[0].revents) ||
		    (watched[1].revents && read(watched[1].fd, &info, sizeof(info)) < 0))
			return false;
	return true;
}

/*
 * Each is stopped until those beneath it are killed. So none is reaped meanwhile, and a fork bomb
 * finds no room that was freed. What this misses comes to be a child, for the next round.
 */
static void kill_beneath(pid_t parent, int depth)
{
	char path[64], list[2048], *rest = list;

	snprintf(path, sizeof(path), "/proc/%d/task/%d/children", parent, parent);
	if (depth == MAX_DEPTH || read_value_at(AT_FDCWD, path, list, sizeof(list)) < 0)
		return;
	/* The space shows that the number was not cut off. */
	for (pid_t child; (child = (pid_t)strtol(rest, &rest, 10)) > 1 && *rest == ' ';) {
		kill(child, SIGSTOP);
		kill_beneath(child, depth + 1);
		kill(child, SIGKILL);
	}
}

static void end_descendants(pid_t command)
{
	kill(-command, SIGKILL);
	do {
		while (waitpid(-1, NULL, WNOHANG | __WALL) > 0)
			continue;
		kill_beneath(getpid(), 0);
	} while (waitpid(-1, NULL, __WALL) > 0);
}

_Noreturn void inside_run_command(const int slots[SLOTS], const sigset_t *signals)
{
	static struct init_report report = {.version = INIT_PROTOCOL_VERSION};
	const int answer = slots[SLOT_ANSWER];
	pid_t command = 0;

	prctl(PR_SET_CHILD_SUBREAPER, 1);
	report.start_error = start(slots, &command);
	process_close_others(3, &answer, 1);
	if (command > 0 && !report.start_error && !wait_for(command, answer, signals, &report)) {
		end_descendants(command);
		report.status = SIGKILL;
	}
	send(answer, &report, sizeof(report), MSG_NOSIGNAL);
	_exit(0);
}
