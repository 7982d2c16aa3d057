#include "sandbox/image/pull.h"

#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/process.h"
#include "base/program.h"
#include "sandbox/image/image.h"
#include "sandbox/image/reference.h"

#define CLEAR_LINE "\r\033[K"
#define DEFAULT_STALL_MS 120000
/* The puller reports as it goes, but for the time in which it syncs or removes files. */
#define SILENCE_MS 1800000
#define CLEAN_UP_MS 10000

static int follow(int socket, int64_t stall_ms, int progress, struct error *err)
{
	auto_close int interrupts = process_watch_interrupts();
	struct pollfd watched[] = {{socket, POLLIN}, {interrupts, POLLIN}};
	struct error report;

	for (;;) {
		int timeout = clock_timeout(clock_now_ms() + stall_ms + SILENCE_MS);
		if (TEMP_FAILURE_RETRY(poll(watched, COUNT_OF(watched), timeout)) <= 0)
			return fail_saying(err, -ETIMEDOUT, PULLER " does not answer");
		if (watched[1].revents)
			return fail_saying(err, -ECANCELED, "interrupted");
		if (TEMP_FAILURE_RETRY(recv(socket, &report, sizeof(report), 0)) != sizeof(report))
			return fail_saying(err, -ECHILD, PULLER " died");
		if (report.code != REPORT_PROGRESS) {
			*err = report;
			return report.code;
		}
		if (progress >= 0)
			dprintf(progress, CLEAR_LINE "%s", report.message);
	}
}

static void dismiss(pid_t pid, int socket)
{
	auto_close int pidfd = process_open_pid(pid);

	shutdown(socket, SHUT_RDWR);
	if (pidfd < 0 || wait_readable(pidfd, clock_now_ms() + CLEAN_UP_MS) < 0)
		kill(pid, SIGKILL);
	TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
}

static int run_puller(struct arena *arena, const struct pull_request *request, struct error *err)
{
	int64_t stall_ms = request->stall_ms ? (int64_t)request->stall_ms : DEFAULT_STALL_MS;
	const char *path = NULL;
	int ends[2];

	if (companion_find(arena, PULLER, &path, err) < 0)
		return err->code;
	const char *args[] = {PULLER,
			      reference_source(arena, request->reference),
			      reference_absolute(arena, request->name ?: request->reference),
			      arena_printf(arena, "%" PRId64, stall_ms),
			      request->only_if_missing ? "missing" : "always",
			      NULL};
	auto_close int nothing = open_at(AT_FDCWD, "/dev/null", O_RDWR);
	if (nothing < 0 || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return fail(err, -errno, "make the streams of " PULLER);
	auto_close int ours = ends[0], theirs = ends[1];
	const int fds[] = {nothing, nothing, nothing, [PULLER_SOCKET] = theirs};
	pid_t pid = program_spawn(path, (char *const *)args, environ, fds, COUNT_OF(fds), 0);
	if (pid < 0)
		return fail(err, pid, "start %s", path);
	close_fd(&theirs);

	int result = follow(ours, stall_ms, request->progress, err);
	if (request->progress >= 0)
		dprintf(request->progress, CLEAR_LINE);
	dismiss(pid, ours);
	return result;
}

int image_pull(struct arena *arena, const struct pull_request *request, struct error *err)
{
	if (reference_check(request->reference, err) < 0 ||
	    (request->name && reference_check(request->name, err) < 0))
		return err->code;
	if (reference_check_source(request->reference, err) < 0 ||
	    run_puller(arena, request, err) < 0)
		return fail_within(err, "pull %s", request->reference);
	return 0;
}
