/*
 * That init takes a request as one message with descriptors: a socket for the answer, the three
 * streams, the text and the reply. It answers with one byte, or with a report of a program's end.
 */
#include "sandbox/call/old_init.h"

#include <poll.h>
#include <signal.h>
#include <sys/socket.h>

#include "base/cleanup.h"
#include "base/socket.h"

#define DOOR_FD 3
#define OLD_VERSION 1
/* Its first three requests and its answers of one byte have the numbers that the stream has. */
#define OLD_DISCARD 3
#define OLD_PURGE 4
_Static_assert(REQUEST_CELL == 2 && OUTCOME_NO_INTERPRETER == 3, "as the old init has them");

static int door;

int old_init_open_door(const struct container *container)
{
	auto_close int init = process_open(&container->record.init);

	return init < 0 ? init : process_take_fd(init, DOOR_FD);
}

static int ask(uint32_t kind, const int *fds, size_t count)
{
	return send_with_fds(door, (const uint32_t[]){OLD_VERSION, kind}, 2 * sizeof(uint32_t), fds,
			     count);
}

/* Until it has closed the answer's socket, the session holds one that CRIU could not save. */
static void await_close(int answer)
{
	poll(&(struct pollfd){answer, 0}, 1, PURGE_AFTER_MS);
}

static void tell(uint32_t kind, int pipe)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) < 0)
		return;
	ask(kind, (const int[]){ends[1], pipe}, pipe < 0 ? 1 : 2);
	close(ends[1]);
	await_close(ends[0]);
	close(ends[0]);
}

static int start(struct work *work)
{
	const int *its = work->channels;
	const int fds[] = {work->caller,      its[0], its[1], its[2], its[CHANNEL_TEXT],
			   its[CHANNEL_REPLY]};

	return -ask(work->request.kind, fds, COUNT_OF(fds) - (work->request.kind != REQUEST_CELL));
}

static void read_outcome(int socket, struct outcome *outcome)
{
	struct {
		uint32_t version;
		int32_t start_error, status;
		uint64_t fatal_signals;
	} report = {};
	ssize_t size = recv(socket, &report, sizeof(report), MSG_DONTWAIT);

	if (size == 1)
		*outcome = (struct outcome){report.version};
	else if (size == sizeof(report))
		*outcome = (struct outcome){OUTCOME_ENDED, report.start_error, report.status,
					    report.fatal_signals >> (SIGXFSZ - 1) & 1};
	await_close(socket);
}

static void discard(int pipe)
{
	tell(OLD_DISCARD, pipe);
	close(pipe);
}

static void purge(void)
{
	tell(OLD_PURGE, -1);
}

const struct runner *old_init_runner(int old_door)
{
	static const struct runner runner = {start, read_outcome, discard, purge};

	door = old_door;
	return &runner;
}
