#include "runtime/tiers/orders.h"

#include <stdio.h>
#include <sys/socket.h>

#include "base/clock.h"

#define SOCKET_PATH "/proc/self/fd/%d/orders.sock"

int orders_listen(int state_dir, struct error *err)
{
	char path[64];

	snprintf(path, sizeof(path), SOCKET_PATH, state_dir);
	int listener = unix_listen(path, SOCK_SEQPACKET | SOCK_NONBLOCK);
	return listener < 0 ? fail(err, listener, "make the socket of the container's init")
			    : listener;
}

int orders_connect(int state_dir, struct error *err)
{
	char path[64];

	snprintf(path, sizeof(path), SOCKET_PATH, state_dir);
	int connection = unix_connect(path, SOCK_SEQPACKET | SOCK_NONBLOCK);
	return connection < 0 ? fail(err, connection, "reach the container's init") : connection;
}

int order_give(int connection, enum tier_order order, const struct fd_list *fds, int64_t deadline,
	       struct error *err)
{
	return channel_send(connection, MESSAGE_ORDER, (int)order, fds, err)
		       ?: order_hear(connection, deadline, err);
}

int order_hear(int connection, int64_t deadline, struct error *err)
{
	struct message answer;
	int result = wait_readable(connection, deadline);
	if (result < 0)
		return fail(err, result, "wait for the container's init");
	result = channel_read(connection, &answer, err);
	if (result == -EPIPE)
		return fail_saying(err, result, "the container's init has ended");
	return result < 0 ? result : answer.value > 0 ? answer.value : 0;
}

int order_take(int connection, struct fd_list *fds)
{
	struct message message;
	struct error err;
	int result = channel_expect(connection, MESSAGE_ORDER, &message, fds, &err);

	return result < 0 ? result : message.value;
}

void order_reply(int connection, int result, const struct error *err)
{
	if (result < 0)
		channel_send_failure(connection, err);
	else
		channel_send(connection, MESSAGE_GO_ON, result, NULL, &(struct error){});
}
