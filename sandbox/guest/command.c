/*
 * In a session, each command has a subreaper of its own, so that no child can get away from a time
 * limit by being orphaned. For the last command of a sandbox, the init is that subreaper.
 */
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/loop.h"
#include "base/process.h"
#include "sandbox/guest/folder.h"
#include "sandbox/guest/process.h"

#define MAX_GENERATIONS 256

static pid_t last_command;
static struct watch last_caller;

pid_t reap_child(struct outcome *outcome)
{
	int status;

	for (pid_t child; (child = waitpid(-1, &status, WNOHANG | __WALL)) > 0;) {
		/* A child can make the init its tracer, and a stop is no end. */
		if (WIFSTOPPED(status))
			continue;
		outcome->hit_file_size |= WIFSIGNALED(status) && WTERMSIG(status) == SIGXFSZ;
		outcome->status = status;
		return child;
	}
	return 0;
}

bool reap_children(pid_t pid, struct outcome *outcome)
{
	struct outcome any = {};
	bool ended = false;

	for (pid_t child; (child = reap_child(&any));) {
		if (child == pid) {
			outcome->status = any.status;
			ended = true;
		}
	}
	outcome->hit_file_size |= any.hit_file_size;
	return ended;
}

void tell_outcome(int caller, struct outcome outcome)
{
	send(caller, &outcome, sizeof(outcome), MSG_NOSIGNAL | MSG_DONTWAIT);
}

static pid_t spawn_command(const struct work *work, struct outcome *failure)
{
	const struct request_options *options = &work->options;
	auto_arena struct arena arena = {};
	const struct spawn spawn = {string_list_vector(&arena, &options->command),
				    work->channels,
				    3,
				    options->folder,
				    options->user,
				    options->variables};

	*failure = (struct outcome){.start_error = EINVAL};
	return options->command.count ? spawn_program(&spawn, failure) : 0;
}

/* False if the caller has given up first. */
static bool wait_for(pid_t command, int caller, struct outcome *outcome)
{
	struct signalfd_siginfo info;
	sigset_t all;

	sigfillset(&all);
	struct pollfd watched[] = {{caller, POLLIN}, {signalfd(-1, &all, 0), POLLIN}};
	while (!reap_children(command, outcome))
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
	if (depth == MAX_GENERATIONS || read_value_at(AT_FDCWD, path, list, sizeof(list)) < 0)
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

static _Noreturn void be_subreaper(const struct work *work)
{
	struct outcome outcome = {};

	prctl(PR_SET_CHILD_SUBREAPER, 1);
	pid_t command = spawn_command(work, &outcome);
	folder_let_go();
	process_close_others(3, &work->caller, 1);
	if (command && work->request.kind == REQUEST_JOB)
		tell_outcome(work->caller, (struct outcome){OUTCOME_RUNNING, .status = command});
	if (command && !wait_for(command, work->caller, &outcome)) {
		end_descendants(command);
		outcome.status = SIGKILL;
	}
	tell_outcome(work->caller, outcome);
	_exit(0);
}

pid_t command_fork_subreaper(const struct work *work)
{
	pid_t child = fork();

	if (child == 0)
		be_subreaper(work);
	return or_errno(child);
}

static void kill_all(void *unused)
{
	(void)unused;
	watch_for(&last_caller, 0);
	kill(-1, SIGKILL);
}

bool command_take_signal(int signal)
{
	static struct outcome outcome;

	if (!last_command)
		return false;
	if (signal != SIGCHLD) {
		kill(last_command, signal);
	} else if (reap_children(last_command, &outcome)) {
		/* So that the workspace stands still. */
		kill_all(NULL);
		while (waitpid(-1, NULL, __WALL) > 0)
			continue;
		tell_outcome(last_caller.fd, outcome);
		last_command = 0;
	}
	return true;
}

int command_start(struct work *work)
{
	if (work->request.flags & IS_LAST) {
		struct outcome failure = {};
		last_caller = (struct watch){take_fd(&work->caller), kill_all};
		last_command = spawn_command(work, &failure);
		watch_for(&last_caller, last_command ? POLLIN : 0);
		return last_command ? 0 : failure.start_error ?: EPERM;
	}
	pid_t subreaper = command_fork_subreaper(work);
	return subreaper < 0 ? -subreaper : 0;
}
