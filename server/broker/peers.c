/* The front can connect nowhere. This connects it to another replica, and to nothing else. */
#include <netdb.h>
#include <netinet/tcp.h>

#include "base/file.h"
#include "base/number.h"
#include "runtime/linux/credentials.h"
#include "server/broker/worker.h"

#define CONNECT_WITHIN_SECONDS 3

static int connect_to(const struct addrinfo *address)
{
	auto_close int fd = or_errno(socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
	const struct timeval limit = {CONNECT_WITHIN_SECONDS};

	if (fd < 0)
		return fd;
	setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof(limit));
	setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
	setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
	if (connect(fd, address->ai_addr, address->ai_addrlen) < 0)
		return errno == EINPROGRESS ? -ETIMEDOUT : or_errno(-1);
	return take_fd(&fd);
}

int order_dial_peer(struct client *client, struct error *err)
{
	uint64_t number = packet_number(&client->order, FIELD_REPLICA);
	struct addrinfo *found;
	char *host, *port;

	if (client->access || number >= client->server->peers.count)
		return refuse(err, "there is no such replica");
	/* Looking up a name reads a network's bytes. */
	if (split_address(client->arena, client->server->peers.items[number], &host, &port, err) <
		    0 ||
	    privileges_drop(err) < 0)
		return err->code;
	int error = getaddrinfo(host, port, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
	if (error)
		return fail_saying(err, SERVER_IS_FULL, "replica %ju is away: %s",
				   (uintmax_t)number, gai_strerror(error));
	for (const struct addrinfo *one = found; one && client->sent < 0; one = one->ai_next)
		client->sent = connect_to(one);
	freeaddrinfo(found);
	return client->sent < 0 ? fail_saying(err, SERVER_IS_FULL, "replica %ju is away: %s",
					      (uintmax_t)number, strerror(-client->sent))
				: 0;
}

int split_address(struct arena *arena, const char *text, char **host, char **port,
		  struct error *err)
{
	char *copy = arena_string(arena, text), *colon = strrchr(copy, ':');

	*host = colon ? copy : "";
	*port = colon ? colon + 1 : copy;
	if (colon)
		*colon = '\0';
	if (**host == '[' && colon[-1] == ']') {
		colon[-1] = '\0';
		++*host;
	}
	return parse_unsigned(*port, UINT16_MAX, &(uint64_t){0}) < 0
		       ? refuse(err, "\"%s\" does not end in a port", text)
		       : 0;
}
