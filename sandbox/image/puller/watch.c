/* Every wait of a pull, which ends when the caller has gone, the disk fills or nothing happens. */
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/statvfs.h>

#include "base/clock.h"
#include "base/file.h"
#include "sandbox/image/pull.h"
#include "sandbox/image/puller/puller.h"

#define TICK_MS 20
#define REPORT_MS 100
#define RESERVE_SHARE 20
#define MAX_RESERVE_BYTES (1ULL << 30)
#define MAX_RESERVE_FILES 65536
#define WORKER_MEMORY (1ULL << 30)

void pull_report_progress(struct pull *pull, const char *format, ...)
{
	struct error report = {REPORT_PROGRESS};
	va_list args;

	pull->waited_ms = 0;
	if (clock_now_ms() - pull->reported < REPORT_MS)
		return;
	pull->reported = clock_now_ms();
	va_start(args, format);
	vsnprintf(report.message, sizeof(report.message), format, args);
	va_end(args);
	send(PULLER_SOCKET, &report, sizeof(report), MSG_DONTWAIT | MSG_NOSIGNAL);
	/* Other pulls of this name take that for progress. */
	if (pull->draft >= 0)
		futimens(pull->draft, NULL);
}

int pull_check_room(const struct pull *pull, struct error *err)
{
	const char *path = pull->catalog.path;
	struct statvfs disk;

	if (fstatvfs(pull->catalog.dir, &disk) < 0)
		return fail(err, -errno, "measure %s", path);
	uint64_t bytes = MIN(disk.f_blocks * disk.f_frsize / RESERVE_SHARE, MAX_RESERVE_BYTES);
	uint64_t files = MIN(disk.f_files / RESERVE_SHARE, MAX_RESERVE_FILES);
	if (disk.f_bavail * disk.f_frsize < bytes)
		return fail(err, -ENOSPC, "%s is full, but for a reserve of %" PRIu64 " MiB", path,
			    bytes >> 20);
	if (disk.f_favail < files)
		return fail(err, -ENOSPC, "%s is full, but for a reserve of %" PRIu64 " inodes",
			    path, files);
	return 0;
}

int pull_poll(struct pull *pull, int fd, short events, struct error *err)
{
	struct pollfd watched[] = {
		{fd, events}, {PULLER_SOCKET, POLLIN}, {pull->interrupts, POLLIN}};
	int ready = poll(watched, COUNT_OF(watched), TICK_MS);

	if (watched[1].revents || watched[2].revents)
		return fail_saying(err, -ECANCELED, "interrupted");
	/* Counted, since the clock also runs while a shell has all of us stopped. */
	if (ready == 0)
		pull->waited_ms += TICK_MS;
	if (pull->waited_ms > pull->stall_ms)
		return fail_saying(err, -ETIMEDOUT, "timed out: no progress for %g s",
				   (double)pull->stall_ms / 1000);
	return pull_check_room(pull, err) ?: ready > 0;
}

int pull_wait(struct pull *pull, int fd, short events, struct error *err)
{
	int ready;

	while ((ready = pull_poll(pull, fd, events, err)) == 0)
		continue;
	return MIN(ready, 0);
}

struct assignment {
	pull_job *job;
	const void *context;
};

static void work(void *context, int parent)
{
	const struct assignment *assignment = context;
	struct outcome outcome = {.socket = parent};

	/* The caller's variables may hold secrets, which a subverted worker could put in the image.
	 */
	for (char **variable = environ; *variable; variable++)
		explicit_bzero(*variable, strlen(*variable));
	clearenv();
	setrlimit(RLIMIT_AS, &(struct rlimit){WORKER_MEMORY, WORKER_MEMORY});
	setrlimit(RLIMIT_CORE, &(struct rlimit){});
	outcome.err.code = assignment->job(assignment->context, &outcome);
	send(parent, &outcome, sizeof(outcome), MSG_NOSIGNAL);
}

int pull_start_worker(pull_job *job, const void *context, struct fd_list kept,
		      struct worker *worker, struct error *err)
{
	return worker_start(&(struct job){work, &(struct assignment){job, context}, kept}, worker,
			    err);
}

int pull_await_worker(struct pull *pull, const struct worker *worker, uint64_t *size,
		      struct error *err)
{
	struct outcome outcome;

	if (pull_wait(pull, worker->socket, POLLIN, err) < 0)
		return err->code;
	if (recv(worker->socket, &outcome, sizeof(outcome), 0) != sizeof(outcome))
		return fail_saying(err, -ECHILD, "the process that reads it died");
	if (outcome.err.code != 0)
		return fail_saying(err, outcome.err.code, "%.*s", (int)sizeof(outcome.err.message),
				   outcome.err.message);
	if (size)
		*size = outcome.size;
	return 0;
}
