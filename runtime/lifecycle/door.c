/* Streams to an init that has a door: see `door` in struct launch_io. */
#include <poll.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/socket.h"
#include "runtime/lifecycle/shared.h"

#define SEND_TIMEOUT_MS 10000
#define KNOCK_TIMEOUT_MS 2000

/* The init shares the door's flags, so it could make any other send block. */
static int send_stream(int door, int stream)
{
	int64_t deadline = clock_now_ms() + SEND_TIMEOUT_MS;
	int result;

	while ((result = send_fd_at_once(door, stream)) == -EAGAIN) {
		if (clock_now_ms() >= deadline)
			return -ETIMEDOUT;
		poll(&(struct pollfd){door, POLLOUT}, 1, clock_timeout(deadline));
	}
	return result;
}

int container_connect(const struct container *container, int door, struct error *err)
{
	auto_close int init = -1, taken = -1;
	int ends[2];

	if (door < 0) {
		init = process_open(&container->record.init);
		door = taken = init < 0 ? init : process_take_fd(init, DOOR_KNOCKING_FD);
	}
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return fail(err, -errno, "make a stream to container %s", container->id);
	auto_close int ours = ends[0], theirs = ends[1];
	int result = door < 0 ? door : send_stream(door, theirs);
	return result < 0 ? fail(err, result, "reach container %s", container->id) : take_fd(&ours);
}

void container_knock(const struct container *container)
{
	if (!container->record.has_door || container_status(container) != STATUS_RUNNING)
		return;
	auto_close int stream = container_connect(container, -1, &(struct error){});
	if (stream >= 0 && shutdown(stream, SHUT_WR) == 0)
		wait_readable(stream, clock_now_ms() + KNOCK_TIMEOUT_MS);
}
