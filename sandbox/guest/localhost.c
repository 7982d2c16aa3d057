#include "sandbox/guest/localhost.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "runtime/tiers/gvisor/network/relay_addresses.h"
#include "sandbox/port/bridge.h"

/* As many as the relay takes. */
#define MAX_CONNECTIONS 256
#define STREAM (SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC)
/* When descriptors or memory have run out. */
#define ACCEPT_AGAIN_MS 100

struct port {
	struct watch listener;
	struct timer rest;
	uint16_t number;
};

struct connection {
	/* Until the bridge has them. */
	int client;
	struct watch relay;
	struct bridge bridge;
};

static size_t connection_count;

static void free_connection(void *context)
{
	struct connection *connection = context;

	close_fd(&connection->client);
	watch_close(&connection->relay);
	free(connection);
	connection_count--;
}

static void on_dialled(void *context)
{
	struct connection *connection = context;
	struct watch *relay = &connection->relay;
	int error = 0;

	getsockopt(relay->fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof(error)});
	if (error) {
		free_connection(connection);
		return;
	}
	watch_for(relay, 0);
	setsockopt(relay->fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
	bridge_start(&connection->bridge, take_fd(&connection->client), take_fd(&relay->fd));
}

static void dial(int client, uint16_t port)
{
	const struct sockaddr_in relay = {
		AF_INET, htons(port), {htonl(EGRESS_FIRST_LINKED_BLOCK + EGRESS_LOCALHOST)}};
	struct connection *connection =
		connection_count < MAX_CONNECTIONS ? malloc(sizeof(*connection)) : NULL;

	socket_reset_on_close(client, true);
	if (!connection) {
		close(client);
		return;
	}
	*connection = (struct connection){client,
					  {socket(AF_INET, STREAM, 0), on_dialled, connection},
					  {free_connection, connection}};
	connection_count++;
	if (connect(connection->relay.fd, (const struct sockaddr *)&relay, sizeof(relay)) < 0 &&
	    errno != EINPROGRESS)
		free_connection(connection);
	else
		watch_for(&connection->relay, POLLOUT);
}

static void await_client(void *context)
{
	struct port *port = context;

	watch_for(&port->listener, POLLIN);
}

static void on_client(void *context)
{
	struct port *port = context;
	int client = accept4(port->listener.fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);

	if (client >= 0) {
		dial(client, port->number);
	} else if (errno != EAGAIN) {
		watch_for(&port->listener, 0);
		timer_set(&port->rest, ACCEPT_AGAIN_MS);
	}
}

static int open_port(uint16_t number)
{
	const struct sockaddr_in own = {AF_INET, htons(number), {htonl(INADDR_LOOPBACK)}};
	auto_close int fd = socket(AF_INET, STREAM, 0);

	if (fd < 0 || bind(fd, (const struct sockaddr *)&own, sizeof(own)) < 0 ||
	    listen(fd, MAX_CONNECTIONS) < 0)
		/* A rule may be there twice. */
		return errno == EADDRINUSE ? 0 : or_errno(-1);
	struct port *port = malloc(sizeof(*port));
	if (!port)
		return -ENOMEM;
	*port = (struct port){{take_fd(&fd), on_client, port}, {await_client, port}, number};
	await_client(port);
	return 0;
}

int localhost_forward(void)
{
	char *rest = getenv(EGRESS_LOCALHOST_VARIABLE);
	int result = 0;

	for (long port; rest && result == 0 && (port = strtol(rest, &rest, 10)) > 0;)
		result = open_port((uint16_t)port);
	unsetenv(EGRESS_LOCALHOST_VARIABLE);
	return result;
}
