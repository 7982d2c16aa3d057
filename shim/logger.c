/* A logger is a program that reads a process's output. Both calls need a worker. */
#include <signal.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/process.h"
#include "base/program.h"
#include "base/socket.h"
#include "shim/daemon.h"
#include "shim/streams.h"

#define READY_MS 30000
#define FINISH_MS 2000
#define TERMINATE_MS 10000

/* The logger finds these from descriptor 3 on. It closes the last, or writes to it, when ready. */
enum {
	OUTPUT,
	ERRORS,
	READY,
	PIPE_COUNT
};

int logger_start(struct arena *arena, const struct uri *uri, const char *id,
		 struct handles *handles, struct error *err)
{
	char *envp[] = {arena_printf(arena, "CONTAINER_ID=%s", id),
			arena_printf(arena, "CONTAINER_NAMESPACE=%s", shim.namespace), NULL};
	auto_fd_list struct fd_list given = {}, kept = {};
	string_list args = {};

	for (int i = 0; i < PIPE_COUNT; i++) {
		int ends[2];
		if (pipe2(ends, O_CLOEXEC) < 0)
			return fail(err, -errno, "make a pipe for the logger");
		given.fds[given.count++] = ends[i == READY];
		kept.fds[kept.count++] = ends[i != READY];
	}
	*array_push(arena, &args) = uri->path;
	for_each(argument, uri->arguments)
		*array_push(arena, &args) = *argument;
	const int fds[] = {0, 1, 2, given.fds[OUTPUT], given.fds[ERRORS], given.fds[READY]};
	pid_t pid = program_spawn(uri->path, string_list_vector(arena, &args), envp, fds,
				  COUNT_OF(fds), 0);
	fd_list_close(&given);
	auto_close int pidfd = pid < 0 ? pid : process_open_pid(pid);
	if (pidfd < 0)
		return fail(err, pidfd, "start the logger %s", uri->path);

	int result = wait_readable(kept.fds[READY], clock_now_ms() + READY_MS);
	if (result < 0)
		result = fail(err, result, "wait for the logger %s to %s descriptor 5", uri->path,
			      uri->confirms ? "write to" : "close");
	else if (uri->confirms && read(kept.fds[READY], &(char){0}, 1) != 1)
		result = fail_saying(
			err, -EPIPE,
			"the logger %s ended, or closed descriptor 5, before it was ready",
			uri->path);
	if (result < 0) {
		process_signal(pidfd, SIGKILL);
		return err->code;
	}
	handles->streams[STDOUT_FILENO].sink = take_fd(&kept.fds[OUTPUT]);
	handles->streams[STDERR_FILENO].sink = take_fd(&kept.fds[ERRORS]);
	handles->logger = take_fd(&pidfd);
	return 0;
}

void logger_end(int pidfd)
{
	if (pidfd < 0 || wait_readable(pidfd, clock_now_ms() + FINISH_MS) == 0)
		return;
	process_signal(pidfd, SIGTERM);
	if (wait_readable(pidfd, clock_now_ms() + TERMINATE_MS) < 0)
		process_signal(pidfd, SIGKILL);
}
