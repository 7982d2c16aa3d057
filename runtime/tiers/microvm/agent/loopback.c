/* Listens where egress's relay does on the host, and sends there what arrives. */
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>

#include "runtime/tiers/microvm/agent/agent.h"

#define MAX_DATAGRAM 4096

struct listener {
	struct endpoint endpoint;
	struct watch socket;
	LIST_ENTRY(listener) entry;
};

static LIST_HEAD(, listener) listeners;

/* Who has asked, and where. */
static struct question {
	struct endpoint endpoint;
	struct sockaddr_in asker;
} questions[MAX_DATAGRAMS];

static struct listener *find(const void *endpoint)
{
	struct listener *listener;

	LIST_FOREACH(listener, &listeners, entry)
	if (memcmp(&listener->endpoint, endpoint, sizeof(struct endpoint)) == 0)
		break;
	return listener;
}

static void take_connection(void *context)
{
	const struct listener *listener = context;
	int connection = accept4(listener->socket.fd, NULL, NULL, SOCK_CLOEXEC);

	if (connection < 0)
		return;
	setsockopt(connection, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
	serial_open((struct opening){CHANNEL_FOR_CONNECTION, .endpoint = listener->endpoint},
		    serial_socket_ends(connection));
}

static void take_question(void *context)
{
	static uint32_t asked;
	const struct listener *listener = context;
	struct question *question = &questions[asked++ % MAX_DATAGRAMS];
	struct {
		struct endpoint endpoint;
		char bytes[MAX_DATAGRAM];
	} datagram = {question->endpoint = listener->endpoint};
	ssize_t size = recvfrom(listener->socket.fd, datagram.bytes, sizeof(datagram.bytes), 0,
				(struct sockaddr *)&question->asker,
				&(socklen_t){sizeof(question->asker)});

	if (size >= 0)
		serial_send((struct note){NOTE_DATAGRAM, question - questions,
					  .size = sizeof(struct endpoint) + size},
			    &datagram);
}

void loopback_take_answer(const struct note *note, const char *bytes)
{
	const struct question *question = &questions[note->subject % MAX_DATAGRAMS];
	const struct listener *listener = find(&question->endpoint);

	if (listener)
		sendto(listener->socket.fd, bytes, note->size, 0,
		       (const struct sockaddr *)&question->asker, sizeof(question->asker));
}

/* Where the workload listens already, it keeps the place, as it does against the relay itself. */
static void add(struct endpoint endpoint)
{
	const struct sockaddr_in address = {AF_INET, endpoint.port, {endpoint.address}};
	auto_close int fd = socket(
		AF_INET,
		(endpoint.is_udp ? SOCK_DGRAM : SOCK_STREAM) | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

	setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){!endpoint.is_udp}, sizeof(int));
	if (bind(fd, (const struct sockaddr *)&address, sizeof(address)) < 0 ||
	    (!endpoint.is_udp && listen(fd, SOMAXCONN) < 0))
		return;
	struct listener *listener = calloc(1, sizeof(*listener));
	if (!listener)
		abort();
	*listener = (struct listener){
		endpoint,
		{take_fd(&fd), endpoint.is_udp ? take_question : take_connection, listener}};
	LIST_INSERT_HEAD(&listeners, listener, entry);
	watch_for(&listener->socket, POLLIN);
}

static bool is_among(const struct listener *listener, const char *endpoints, size_t size)
{
	for (size_t at = 0; at < size; at += sizeof(struct endpoint))
		if (memcmp(&listener->endpoint, endpoints + at, sizeof(struct endpoint)) == 0)
			return true;
	return false;
}

void loopback_listen(const char *endpoints, size_t size)
{
	struct endpoint endpoint;

	for (struct listener *next, *listener = LIST_FIRST(&listeners); listener; listener = next) {
		next = LIST_NEXT(listener, entry);
		if (is_among(listener, endpoints, size))
			continue;
		watch_close(&listener->socket);
		LIST_REMOVE(listener, entry);
		free(listener);
	}
	for (size_t at = 0; at < size; at += sizeof(endpoint)) {
		memcpy(&endpoint, endpoints + at, sizeof(endpoint));
		if (!find(&endpoint))
			add(endpoint);
	}
}
