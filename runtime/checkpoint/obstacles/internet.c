#include "runtime/checkpoint/obstacles/internet.h"

#include <linux/sockios.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>

int socket_option(int socket, int level, int name)
{
	int value = -1;

	getsockopt(socket, level, name, &value, &(socklen_t){sizeof(value)});
	return value;
}

/* The port is 0 if there is no such end. */
static struct endpoint read_end(int socket, bool peer)
{
	union {
		struct sockaddr any;
		struct sockaddr_in v4;
		struct sockaddr_in6 v6;
	} name = {};
	socklen_t size = sizeof(name);

	if ((peer ? getpeername(socket, &name.any, &size) : getsockname(socket, &name.any, &size)) <
	    0)
		return (struct endpoint){};
	if (name.any.sa_family == AF_INET6)
		return (struct endpoint){name.v6.sin6_addr, ntohs(name.v6.sin6_port)};
	return (struct endpoint){{.s6_addr32 = {0, 0, htonl(0xffff), name.v4.sin_addr.s_addr}},
				 ntohs(name.v4.sin_port)};
}

void internet_note(struct arena *arena, struct internet_sockets *sockets, int socket)
{
	struct tcp_info info = {};
	int unsent = 0, unread = 0;

	if (socket_option(socket, SOL_SOCKET, SO_TYPE) != SOCK_STREAM) {
		sockets->has_udp = true;
		return;
	}
	getsockopt(socket, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof(info)});
	if (info.tcpi_state == TCP_LISTEN && socket_option(socket, SOL_SOCKET, SO_REUSEADDR) <= 0)
		*array_push(arena, &sockets->exclusive_ports) = read_end(socket, false).port;
	if (info.tcpi_state == TCP_LISTEN || info.tcpi_state == TCP_CLOSE)
		return;
	ioctl(socket, SIOCOUTQNSD, &unsent);
	ioctl(socket, SIOCINQ, &unread);
	*array_push(arena, &sockets->connections) =
		(struct tcp_connection){read_end(socket, false), read_end(socket, true), unsent > 0,
					info.tcpi_state == TCP_CLOSE_WAIT && unread > 0};
}

/* The rows for IPv4, and then for IPv6 if the kernel has it. */
static char *read_table(const struct subject *subject, const char *name)
{
	auto_buffer struct buffer table = {};

	process_file_read(subject->dump->init, name, &table);
	process_file_read(subject->dump->init, arena_printf(subject->arena, "%s6", name), &table);
	return arena_string(subject->arena, buffer_text(&table));
}

/* What is left of a closed connection stays in the network namespace, and keeps its port. */
static int check_ports(struct subject *subject, const struct internet_sockets *sockets,
		       struct error *err)
{
	enum {
		OWN_END = 1,
		INODE = 9
	};
	char *rows = read_table(subject, "net/tcp");

	for (const char *row; (row = strsep(&rows, "\n"));) {
		const string_list cells = split_words(subject->arena, row);
		if (cells.count <= INODE || !text_is(cells.items[INODE], "0"))
			continue;
		unsigned long taken = strtoul(strchrnul(cells.items[OWN_END], ':') + 1, NULL, 16);
		if (array_has(sockets->exclusive_ports, taken))
			return refuse(
				err,
				"it could not listen on port %lu again for a minute: it has no SO_REUSEADDR, and a connection has just closed",
				taken);
	}
	return 0;
}

/* Whether it is in a group other than those that every interface is in. */
static bool has_joined_a_group(const struct subject *subject)
{
	static const char *const usual[] = {"010000E0", "ff010000000000000000000000000001",
					    "ff020000000000000000000000000001",
					    "ff0200000000000000000001ff"};
	char *rows = read_table(subject, "net/igmp");

	for (const char *row; (row = strsep(&rows, "\n"));) {
		const string_list cells = split_words(subject->arena, row);
		const char *group = cells.count < 3		       ? NULL
				    : row[0] == '\t'		       ? cells.items[0]
				    : text_after(cells.items[2], "ff") ? cells.items[2]
								       : NULL;
		bool is_usual = !group;
		for_each_in_array(start, usual)
			is_usual |= text_after(group, *start) != NULL;
		if (!is_usual)
			return true;
	}
	return false;
}

static int compare_own_ends(const void *one, const void *other)
{
	return memcmp(one, other, 2 * sizeof(struct endpoint));
}

/* A connection with both ends inside stands still with them, and has no peer to be reset by. */
static int check_connections(struct subject *subject, const struct internet_sockets *sockets,
			     struct error *err)
{
	size_t count = sockets->connections.count, inside = 0;
	bool has_unsent = false, has_last_words = false;

	qsort(sockets->connections.items, count, sizeof(struct tcp_connection), compare_own_ends);
	for_each(connection, sockets->connections) {
		const struct tcp_connection other_end = {connection->peer, connection->own};
		inside += bsearch(&other_end, sockets->connections.items, count, sizeof(other_end),
				  compare_own_ends) != NULL;
		has_unsent |= connection->has_unsent;
		has_last_words |= connection->has_last_words;
	}
	if (inside == count && has_unsent)
		return refuse(err, "a TCP connection has data on its way");
	subject->manifest->tcp_inside = inside == count;
	if (inside == count)
		return 0;
	if (!subject->dump->options->tcp_close)
		return refuse(
			err,
			"a TCP connection is open, and its other end is outside, has closed, or is yet to be accepted");
	if (has_last_words)
		return refuse(err,
			      "a TCP connection has ended, and has data that is yet to be read");
	if (inside > 0)
		warning("a TCP connection has no other end inside, so the copy has all of them closed");
	return 0;
}

int internet_check(struct subject *subject, const struct internet_sockets *sockets,
		   struct error *err)
{
	const struct dump *dump = subject->dump;

	if (sockets->has_udp && config_namespace(dump->plan->config, NAMESPACE_NETWORK) &&
	    has_joined_a_group(subject) &&
	    would_lose(subject, err, "a socket is in a multicast group, which a restore drops") < 0)
		return err->code;
	if (dump->kept && sockets->exclusive_ports.count > 0 &&
	    check_ports(subject, sockets, err) < 0)
		return err->code;
	if (!dump->options->lossless || sockets->connections.count == 0)
		return 0;
	return check_connections(subject, sockets, err);
}
