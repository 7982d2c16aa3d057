/* A connection that has left HTTP, as for a WebSocket: its bytes are copied both ways. */
#include <poll.h>
#include <pthread.h>
#include <sys/socket.h>

#include "base/file.h"
#include "server/front/upstream.h"

#define CHUNK_BYTES (32 << 10)
#define STACK_BYTES (256 << 10)

struct tunnel {
	struct MHD_UpgradeResponseHandle *handle;
	/* The client and the server. What each has `received` is on its way to the other. */
	struct upstream client, server;
	/* Its worker keeps the sandbox awake. */
	struct link link;
};

/* Returns the events that it waits for, of `from` and of `to`, or false at the end. */
static bool copy(struct upstream *from, struct upstream *to, short *reading, short *writing)
{
	struct buffer *bytes = &from->received;

	for (int round = 0; round < 16; round++) {
		ssize_t size = bytes->size
				       ? upstream_send(to, bytes->bytes, bytes->size)
				       : upstream_receive(from, buffer_reserve(bytes, CHUNK_BYTES),
							  CHUNK_BYTES);
		if (size == -EAGAIN) {
			*(bytes->size ? writing : reading) |= bytes->size ? POLLOUT : POLLIN;
			return true;
		}
		if (size <= 0)
			return false;
		(bytes->size ? buffer_consume : buffer_commit)(bytes, size);
	}
	/* So that the other direction has its turn, and this one goes on as soon as it can. */
	*writing |= POLLOUT;
	return true;
}

static void end_tunnel(struct tunnel *tunnel)
{
	buffer_release(&tunnel->client.received);
	upstream_close(&tunnel->server);
	link_close(&tunnel->link);
	MHD_upgrade_action(tunnel->handle, MHD_UPGRADE_ACTION_CLOSE);
	free(tunnel);
}

static void *run_tunnel(void *context)
{
	struct tunnel *tunnel = context;

	for (;;) {
		struct pollfd ends[] = {{tunnel->client.socket}, {tunnel->server.socket}};
		if (!copy(&tunnel->client, &tunnel->server, &ends[0].events, &ends[1].events) ||
		    !copy(&tunnel->server, &tunnel->client, &ends[1].events, &ends[0].events))
			break;
		/* A hang-up is reported unasked, and would make this spin. */
		for_each_in_array(end, ends)
			end->fd = end->events ? end->fd : -1;
		bool is_stuck = (ends[0].events | ends[1].events) & POLLOUT;
		if (poll(ends, COUNT_OF(ends), is_stuck ? STALL_MS : -1) == 0)
			break;
	}
	end_tunnel(tunnel);
	return NULL;
}

/* The request ends here, and with TLS the connection's own thread is needed to decrypt. */
static void take_over(void *context, struct MHD_Connection *http, void *unused, const char *early,
		      size_t early_size, MHD_socket socket,
		      struct MHD_UpgradeResponseHandle *handle)
{
	struct http_request *request = context;
	struct upstream *server = request->state;
	struct tunnel *tunnel = malloc(sizeof(*tunnel));
	pthread_attr_t attributes;
	pthread_t thread;

	(void)http, (void)unused;
	if (!tunnel)
		abort();
	*tunnel = (struct tunnel){handle, {socket}, *server, {take_fd(&request->link.socket), -1}};
	*server = (struct upstream)NO_UPSTREAM;
	request->keeps_connection = true;
	buffer_add(&tunnel->client.received, early ?: "", early_size);
	fcntl(socket, F_SETFL, O_NONBLOCK);
	connection_allow(request->connection, 0);
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_BYTES);
	pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
	if (pthread_create(&thread, &attributes, run_tunnel, tunnel) != 0)
		end_tunnel(tunnel);
	pthread_attr_destroy(&attributes);
}

int upgrade_respond(struct http_request *request)
{
	request->status = MHD_HTTP_SWITCHING_PROTOCOLS;
	request->response = MHD_create_response_for_upgrade(take_over, request);
	if (!request->response)
		abort();
	return 0;
}
