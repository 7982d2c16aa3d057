/* Sockets that would come back under another name, or without what they have queued. */
#include <linux/sockios.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/un.h>

#include "base/file.h"
#include "base/path.h"
#include "runtime/checkpoint/obstacles/obstacles.h"

/* Opens the file of a Unix socket. linux/un.h, which has it, clashes with sys/un.h. */
#define SIOCUNIXFILE SIOCPROTOPRIVATE

/* An IPv4 address is in its IPv6 form. */
struct endpoint {
	struct in6_addr address;
	uint32_t port;
};

struct tcp_connection {
	struct endpoint own, peer;
	bool has_unsent;
	/* Whether the peer has closed, and not all that it sent has been read. */
	bool has_last_words;
};

/* TCP and UDP sockets can be judged only all together. */
struct sockets {
	struct subject *subject;
	ARRAY(struct tcp_connection) connections;
	/* Of the listeners that lack SO_REUSEADDR. */
	ARRAY(uint32_t) exclusive_ports;
	bool has_udp;
	/* One that was reset is still a connection to CRIU, which restores it only if told to. */
	bool has_closed_tcp;
};

/* The value of an option that is an int, or -1. */
static int socket_option(int socket, int level, int name)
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

static int check_address(const struct open_file *file, struct subject *subject, int socket,
			 struct error *err)
{
	const struct in6_addr own = read_end(socket, false).address;
	bool is_everywhere = IN6_IS_ADDR_V4MAPPED(&own)
				     ? own.s6_addr32[3] == 0 || own.s6_addr[12] == IN_LOOPBACKNET
				     : IN6_IS_ADDR_UNSPECIFIED(&own) || IN6_IS_ADDR_LOOPBACK(&own);

	/* A connection is judged with the others, and may soon end. */
	if (is_everywhere || (socket_option(socket, SOL_SOCKET, SO_TYPE) == SOCK_STREAM &&
			      socket_option(socket, SOL_SOCKET, SO_ACCEPTCONN) == 0))
		return 0;
	return refuse(err, "%s has a socket that is bound to an address which no copy has",
		      process_describe(subject->arena, file->pid));
}

static void internet_note(struct sockets *sockets, int socket)
{
	struct tcp_info info = {};
	int unsent = 0, unread = 0;

	if (socket_option(socket, SOL_SOCKET, SO_TYPE) != SOCK_STREAM) {
		sockets->has_udp = true;
		return;
	}
	getsockopt(socket, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof(info)});
	if (info.tcpi_state == TCP_LISTEN && socket_option(socket, SOL_SOCKET, SO_REUSEADDR) <= 0)
		*array_push(sockets->subject->arena, &sockets->exclusive_ports) =
			read_end(socket, false).port;
	sockets->has_closed_tcp |= info.tcpi_state == TCP_CLOSE;
	if (info.tcpi_state == TCP_LISTEN || info.tcpi_state == TCP_CLOSE)
		return;
	ioctl(socket, SIOCOUTQNSD, &unsent);
	ioctl(socket, SIOCINQ, &unread);
	*array_push(sockets->subject->arena, &sockets->connections) =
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
static int check_ports(struct subject *subject, const struct sockets *sockets, struct error *err)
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
static int check_connections(struct subject *subject, const struct sockets *sockets,
			     struct error *err)
{
	size_t count = sockets->connections.count, inside = 0;
	bool has_unsent = false, has_last_words = false;

	if (count > 0)
		qsort(sockets->connections.items, count, sizeof(struct tcp_connection),
		      compare_own_ends);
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
		return fail_saying(
			err, DUMP_IS_CONNECTED,
			"a TCP connection is open, and its other end is outside, has closed, or is yet to be accepted");
	if (has_last_words)
		return refuse(err,
			      "a TCP connection has ended, and has data that is yet to be read");
	if (inside > 0)
		warning("a TCP connection has no other end inside, so the copy has all of them closed");
	return 0;
}

/* CRIU binds it again to the name that it was bound to, wherever its file has gone since. */
static int check_unix_name(struct subject *subject, int socket, struct error *err)
{
	struct {
		struct sockaddr_un address;
		char end;
	} bound = {};
	const char *name = bound.address.sun_path;
	struct stat own, found;

	getsockname(socket, (struct sockaddr *)&bound, &(socklen_t){sizeof(bound.address)});
	if (!*name)
		return 0;
	auto_close int file = ioctl(socket, SIOCUNIXFILE);
	if (file < 0 || fstat(file, &own) < 0)
		return fail(err, -errno, "find the file of the socket %s", name);
	struct statx status = {};
	statx(file, "", AT_EMPTY_PATH, STATX_MNT_ID, &status);
	const struct subject_mount *mount = subject_mount(subject, status.stx_mnt_id);
	if (subject->dump->kept && mount && mount->origin == ORIGIN_VOLUME)
		return refuse(
			err,
			"the socket %s is in a volume, where others could call it or take its name meanwhile",
			name);
	/* CRIU itself refuses a relative name that no longer fits. */
	bool is_absolute = name[0] == '/';
	auto_close int there =
		is_absolute ? open_in_root(subject->root, name, O_PATH | O_NOFOLLOW) : -ENOENT;
	if (own.st_nlink == 0 && (there >= 0 || there == -ENOENT))
		return 0;
	if (is_absolute && (fstat(there, &found) < 0 || !is_same_file(&found, &own)))
		return refuse(err, "the socket that was bound as %s no longer has that name", name);
	if (own.st_nlink > 1)
		return would_lose(subject, err, "the socket %s would lose its other names", name);
	return 0;
}

static bool is_connected(int socket)
{
	struct sockaddr_storage peer;

	return getpeername(socket, (struct sockaddr *)&peer, &(socklen_t){sizeof(peer)}) == 0;
}

static bool has_unread(int socket)
{
	struct pollfd state = {socket, POLLIN | POLLRDHUP};

	return poll(&state, 1, 0) > 0 && (state.revents & (POLLIN | POLLRDHUP)) == POLLIN;
}

static int check_socket(void *context, const struct open_file *file, struct error *err)
{
	struct sockets *sockets = context;
	struct subject *subject = sockets->subject;

	if (!S_ISSOCK(file->status.stx_mode))
		return 0;
	auto_close int socket = open_file_copy(file);
	if (socket < 0)
		return fail(err, socket, "look at a socket of process %d", file->pid);
	int is_held = listeners_take(subject, file, socket, err);
	if (is_held != 0)
		return is_held < 0 ? is_held : 0;
	int family = socket_option(socket, SOL_SOCKET, SO_DOMAIN);
	int type = socket_option(socket, SOL_SOCKET, SO_TYPE);
	bool has_datagrams = type != SOCK_STREAM && type != SOCK_SEQPACKET;

	/* Only between two Unix sockets do they come back, and as if from their peer. */
	if (has_datagrams && has_unread(socket) && !(family == AF_UNIX && is_connected(socket)) &&
	    would_lose(subject, err, "%s has a datagram to read, which a restore drops",
		       process_describe(subject->arena, file->pid)) < 0)
		return err->code;
	if (family == AF_INET || family == AF_INET6) {
		if (subject->dump->options->moves && check_address(file, subject, socket, err) < 0)
			return err->code;
		internet_note(sockets, socket);
	}
	/* CRIU fails to restore it if the client's descriptor comes before the listener's. */
	if (family == AF_UNIX && socket_option(socket, SOL_SOCKET, SO_ACCEPTCONN) > 0 &&
	    has_unread(socket) &&
	    would_lose(subject, err, "%s has yet to accept a connection to a Unix socket",
		       process_describe(subject->arena, file->pid)) < 0)
		return err->code;
	/* An accepted connection only shows its listener's name. */
	if (family == AF_UNIX && (has_datagrams || !is_connected(socket)))
		return check_unix_name(subject, socket, err);
	return 0;
}

int obstacles_in_sockets(struct subject *subject, struct error *err)
{
	const struct dump *dump = subject->dump;
	struct sockets sockets = {subject};

	if (open_files_visit(subject->arena, &subject->processes, check_socket, &sockets, err) < 0)
		return err->code;
	if (sockets.has_udp && config_namespace(dump->plan->config, NAMESPACE_NETWORK) &&
	    has_joined_a_group(subject) &&
	    would_lose(subject, err, "a socket is in a multicast group, which a restore drops") < 0)
		return err->code;
	if (dump->kept && sockets.exclusive_ports.count > 0 &&
	    check_ports(subject, &sockets, err) < 0)
		return err->code;
	if (sockets.connections.count == 0 && !sockets.has_closed_tcp)
		return 0;
	/* Making one again takes a capability in the user namespace that owns the network. */
	if (subject->manifest->entered_namespaces & CLONE_NEWNET &&
	    (dump->options->lossless || !dump->options->tcp_close))
		return fail_saying(
			err, DUMP_IS_CONNECTED,
			"a TCP connection is open, which a new user namespace could not bring back to its network");
	return dump->options->lossless ? check_connections(subject, &sockets, err) : 0;
}
