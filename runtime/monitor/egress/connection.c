#include "runtime/monitor/egress/connection.h"

#include <stdio.h>
#include <string.h>
#include <sys/socket.h>

#include "base/cleanup.h"
#include "base/file.h"

#define PIPE_SIZE (256 << 10)

/* A pipe is mostly emptied as soon as it is filled, so the connections take turns with one. */
static int spare_pipe[2] = {-1, -1};

static void move_pipe(int to[2], int from[2])
{
	to[0] = take_fd(&from[0]);
	to[1] = take_fd(&from[1]);
}

static void close_pipe(int ends[2])
{
	close_fd(&ends[0]);
	close_fd(&ends[1]);
}

static int borrow_pipe(int ends[2])
{
	move_pipe(ends, spare_pipe);
	if (ends[0] >= 0)
		return 0;
	if (pipe2(ends, O_NONBLOCK) < 0)
		return or_errno(-1);
	/* Only for speed. */
	fcntl(ends[0], F_SETPIPE_SZ, PIPE_SIZE);
	return 0;
}

static void return_pipe(int ends[2])
{
	close_pipe(spare_pipe);
	move_pipe(spare_pipe, ends);
}

struct connection *connection_new(const char *host, uint16_t port)
{
	struct connection *connection = malloc(sizeof(*connection));
	if (!connection)
		return NULL;

	memset(connection, 0, offsetof(struct connection, outgoing));
	connection->pipe[0] = connection->pipe[1] = -1;
	connection->port = port;
	connection->inspection.host = connection->host;
	snprintf(connection->host, sizeof(connection->host), "%s", host);
	return connection;
}

void close_with_reset(int *socket)
{
	if (*socket >= 0)
		setsockopt(*socket, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1},
			   sizeof(struct linger));
	close_fd(socket);
}

void connection_free(struct connection *connection, bool reset)
{
	watch_for(&connection->client, 0);
	watch_for(&connection->server, 0);
	(reset ? close_with_reset : close_fd)(&connection->client.fd);
	(reset ? close_with_reset : close_fd)(&connection->server.fd);
	close_pipe(connection->pipe);
	free(connection);
}

static size_t sendable(const struct connection *connection)
{
	size_t end = connection->inspection.undecided ? connection->received : connection->passed;

	return end > connection->sent ? end - connection->sent : 0;
}

static bool wants_from_client(const struct connection *connection)
{
	return !connection->client_ended && connection->received < sizeof(connection->outgoing);
}

static bool wants_from_server(const struct connection *connection)
{
	return !connection->server_ended && connection->piped == 0;
}

bool connection_awaits_only_server(const struct connection *connection)
{
	return connection->server_told && wants_from_server(connection);
}

bool connection_is_heard(const struct connection *connection)
{
	return sendable(connection) > 0 || connection->client_ended;
}

static int read_client(struct connection *connection)
{
	if (!wants_from_client(connection))
		return 0;
	int count =
		or_errno(recv(connection->client.fd, connection->outgoing + connection->received,
			      sizeof(connection->outgoing) - connection->received, 0));
	if (count < 0)
		return count == -EAGAIN ? 0 : count;

	connection->client_ended = count == 0;
	connection->received += count;
	connection->passed +=
		inspect(&connection->inspection, connection->outgoing + connection->passed,
			connection->received - connection->passed);
	return connection->inspection.refusal ? -EACCES : 0;
}

static void drop_sent(struct connection *connection)
{
	size_t done = connection->sent < connection->passed ? connection->sent : connection->passed;

	memmove(connection->outgoing, connection->outgoing + done, connection->received - done);
	connection->received -= done;
	connection->passed -= done;
	connection->sent -= done;
}

static void write_server(struct connection *connection)
{
	if (sendable(connection) > 0) {
		int count = or_errno(send(connection->server.fd,
					  connection->outgoing + connection->sent,
					  sendable(connection), 0));
		if (count == -EAGAIN)
			return;
		/* A server may answer and hang up early. That answer is still to be delivered. */
		connection->sent += count < 0 ? sendable(connection) : (size_t)count;
		connection->client_ended |= count < 0;
	}
	drop_sent(connection);
	if (connection->client_ended && sendable(connection) == 0 && !connection->server_told) {
		connection->server_told = true;
		shutdown(connection->server.fd, SHUT_WR);
	}
}

static int read_server(struct connection *connection)
{
	if (!wants_from_server(connection))
		return 0;
	int count = borrow_pipe(connection->pipe);
	if (count == 0)
		count = or_errno(splice(connection->server.fd, NULL, connection->pipe[1], NULL,
					PIPE_SIZE, SPLICE_F_NONBLOCK));
	if (count < 0)
		return count == -EAGAIN ? 0 : count;

	connection->piped = count;
	connection->server_ended = count == 0;
	if (connection->server_ended)
		shutdown(connection->client.fd, SHUT_WR);
	return 0;
}

static int write_client(struct connection *connection)
{
	if (connection->piped > 0) {
		int count = or_errno(splice(connection->pipe[0], NULL, connection->client.fd, NULL,
					    connection->piped, SPLICE_F_NONBLOCK));
		if (count < 0)
			return count == -EAGAIN ? 0 : count;
		connection->piped -= count;
	}
	if (connection->piped == 0 && connection->pipe[0] >= 0)
		return_pipe(connection->pipe);
	return 0;
}

int connection_wait(struct connection *connection, short client, short server)
{
	watch_for(&connection->client,
		  connection_awaits_only_server(connection) ? POLLHUP : client);
	watch_for(&connection->server, server);
	return !(connection->server_told && connection->server_ended);
}

int connection_advance(struct connection *connection)
{
	int result = read_client(connection);

	if (result == 0 && connection->server.fd >= 0) {
		write_server(connection);
		result = read_server(connection) ?: write_client(connection);
	}
	if (result < 0)
		return result;

	short client =
		(wants_from_client(connection) ? POLLIN : 0) | (connection->piped ? POLLOUT : 0);
	short server =
		(wants_from_server(connection) ? POLLIN : 0) | (sendable(connection) ? POLLOUT : 0);
	return connection_wait(connection, client, server);
}
