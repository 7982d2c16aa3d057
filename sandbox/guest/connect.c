#include "sandbox/guest/connect.h"

#include <netinet/in.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "sandbox/port/bridge.h"
#include "sandbox/stream/frame.h"

/* For calls and jobs, which connections must not crowd out. */
#define SPARE_FDS 512
/* For a request that is under way. Half of what container_knock() waits. */
#define GRACE_MS 1000

struct connection {
	/* Until the bridge has them. */
	struct watch stream, server;
	uint16_t port;
	int family;
	struct bridge bridge;
	LIST_ENTRY(connection) entry;
};

union address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

static void reset_all(void *unused);

static LIST_HEAD(, connection) connections;
static struct timer grace = {reset_all};
static int waiting_knock = -1;

static void free_connection(void *context)
{
	struct connection *connection = context;

	watch_close(&connection->stream);
	watch_close(&connection->server);
	LIST_REMOVE(connection, entry);
	free(connection);
	if (LIST_EMPTY(&connections)) {
		timer_stop(&grace);
		close_fd(&waiting_knock);
	}
}

static void answer(struct connection *connection, int error)
{
	const struct frame done = {STREAM_VERSION, FRAME_DONE, .done.error = error};

	if (send(connection->stream.fd, &done, sizeof(done), MSG_DONTWAIT) != sizeof(done) ||
	    error < 0) {
		free_connection(connection);
		return;
	}
	watch_for(&connection->stream, 0);
	watch_for(&connection->server, 0);
	bridge_start(&connection->bridge, take_fd(&connection->server.fd),
		     take_fd(&connection->stream.fd));
}

/* Descriptors are given out from the lowest up, so a high one shows that few are left. */
static bool leaves_room(int fd)
{
	struct rlimit limit;

	return getrlimit(RLIMIT_NOFILE, &limit) < 0 || (rlim_t)fd + SPARE_FDS < limit.rlim_cur;
}

static int dial(struct connection *connection, int family)
{
	const in_port_t port = htons(connection->port);
	const union address address =
		family == AF_INET
			? (union address){.v4 = {AF_INET, port, {htonl(INADDR_LOOPBACK)}}}
			: (union address){.v6 = {AF_INET6, port, 0, IN6ADDR_LOOPBACK_INIT}};
	struct watch *server = &connection->server;

	watch_close(server);
	connection->family = family;
	server->fd = socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (server->fd < 0)
		return or_errno(-1);
	if (!leaves_room(server->fd))
		return -EMFILE;
	socket_reset_on_close(server->fd, true);
	if (connect(server->fd, &address.any, sizeof(address)) < 0 && errno != EINPROGRESS)
		return or_errno(-1);
	watch_for(server, POLLOUT);
	return 0;
}

/* A server that was told to listen on "localhost" may have taken only ::1. */
static void go_on_after(struct connection *connection, int error)
{
	if (error != -ECONNREFUSED || connection->family != AF_INET ||
	    dial(connection, AF_INET6) < 0)
		answer(connection, error);
}

/* Where nothing listens, a socket that happens to be given that very port connects to itself. */
static bool has_reached_itself(const struct connection *connection)
{
	union address own = {};

	getsockname(connection->server.fd, &own.any, &(socklen_t){sizeof(own)});
	return ntohs(own.v4.sin_port) == connection->port;
}

static void on_dialled(void *context)
{
	struct connection *connection = context;
	int error = 0;

	getsockopt(connection->server.fd, SOL_SOCKET, SO_ERROR, &error,
		   &(socklen_t){sizeof(error)});
	go_on_after(connection, has_reached_itself(connection) ? -ECONNREFUSED : -error);
}

void connect_start(int socket, uint16_t port)
{
	struct connection *connection = malloc(sizeof(*connection));

	if (!connection) {
		close(socket);
		return;
	}
	/* Nothing is sent before the answer, so a stream that is readable has been closed. */
	*connection = (struct connection){{socket, free_connection, connection},
					  {-1, on_dialled, connection},
					  port,
					  .bridge = {free_connection, connection}};
	LIST_INSERT_HEAD(&connections, connection, entry);
	watch_for(&connection->stream, POLLIN);
	int result = dial(connection, AF_INET);
	if (result < 0)
		go_on_after(connection, result);
}

static void reset_all(void *unused)
{
	(void)unused;
	for (struct connection *next, *one = LIST_FIRST(&connections); one; one = next) {
		next = LIST_NEXT(one, entry);
		if (one->stream.fd < 0)
			bridge_stop(&one->bridge);
		free_connection(one);
	}
}

void connect_wind_up(int knock)
{
	if (LIST_EMPTY(&connections))
		return;
	close_fd(&waiting_knock);
	waiting_knock = fcntl(knock, F_DUPFD_CLOEXEC, 0);
	timer_set(&grace, waiting_knock < 0 ? 0 : GRACE_MS);
}
