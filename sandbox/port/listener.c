#include "sandbox/port/listener.h"

#include <arpa/inet.h>
#include <netinet/tcp.h>

#include "base/cleanup.h"
#include "base/number.h"
#include "base/text.h"

#define DEFAULT_ADDRESS "127.0.0.1"
#define PROBE_SECONDS 15

/* Cuts off what follows the last colon. With none, that is all of it, and `*text` becomes NULL. */
static const char *cut_last(char **text)
{
	char *whole = *text, *colon = whole ? strrchr(whole, ':') : NULL;

	if (!colon) {
		*text = NULL;
		return whole ? whole : "";
	}
	*colon = '\0';
	return colon + 1;
}

static bool parse_address(struct arena *arena, const char *text, uint16_t port,
			  struct listener *listener)
{
	size_t length = strlen(text);

	if (text[0] == '[' && text[length - 1] == ']') {
		listener->address.v6 = (struct sockaddr_in6){AF_INET6, htons(port)};
		return inet_pton(AF_INET6, arena_printf(arena, "%.*s", (int)length - 2, text + 1),
				 &listener->address.v6.sin6_addr) == 1;
	}
	listener->address.v4 = (struct sockaddr_in){AF_INET, htons(port)};
	return inet_pton(AF_INET, text_is(text, "localhost") ? DEFAULT_ADDRESS : text,
			 &listener->address.v4.sin_addr) == 1;
}

int listener_parse(struct arena *arena, const char *text, struct listener *listener,
		   struct error *err)
{
	char *rest = arena_string(arena, text);
	uint64_t port, host_port;

	if (parse_unsigned(cut_last(&rest), UINT16_MAX, &port) < 0 || port == 0 ||
	    parse_unsigned(cut_last(&rest), UINT16_MAX, &host_port) < 0)
		return refuse(
			err,
			"\"%.100s\" is not [ADDRESS:]HOST_PORT:PORT, with ports up to 65535, of which only HOST_PORT may be 0",
			text);
	*listener = (struct listener){.port = port};
	if (!parse_address(arena, rest ? rest : DEFAULT_ADDRESS, host_port, listener))
		return refuse(err,
			      "\"%.100s\" is not an IPv4 address, or an IPv6 address in brackets",
			      rest);
	return 0;
}

const char *listener_name(struct arena *arena, const struct listener *listener)
{
	char text[INET6_ADDRSTRLEN];

	if (listener->address.any.sa_family == AF_INET6)
		return arena_printf(
			arena, "[%s]:%u",
			inet_ntop(AF_INET6, &listener->address.v6.sin6_addr, text, sizeof(text)),
			ntohs(listener->address.v6.sin6_port));
	return arena_printf(arena, "%s:%u",
			    inet_ntop(AF_INET, &listener->address.v4.sin_addr, text, sizeof(text)),
			    ntohs(listener->address.v4.sin_port));
}

static void set_option(int socket, int level, int name, int value)
{
	setsockopt(socket, level, name, &value, sizeof(value));
}

int listener_open(struct arena *arena, struct listener *listener, struct error *err)
{
	struct sockaddr *address = &listener->address.any;
	const char *name = listener_name(arena, listener);
	socklen_t size = sizeof(listener->address);
	auto_close int fd =
		socket(address->sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

	if (fd < 0)
		return fail(err, -errno, "listen on %s", name);
	set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1);
	set_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, 1);
	/* Connections inherit these, so a client that has vanished keeps no session awake. */
	set_option(fd, SOL_SOCKET, SO_KEEPALIVE, 1);
	set_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, PROBE_SECONDS);
	set_option(fd, IPPROTO_TCP, TCP_KEEPINTVL, PROBE_SECONDS);
	if (bind(fd, address, size) < 0 || listen(fd, SOMAXCONN) < 0 ||
	    getsockname(fd, address, &size) < 0)
		return fail(err, -errno, "listen on %s", name);
	return take_fd(&fd);
}
