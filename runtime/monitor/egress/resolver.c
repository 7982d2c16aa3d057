/* Finds the addresses of an allowed name: in the hosts file, or else in DNS, through c-ares. */
#include <ares.h>
#include <stdio.h>

#include "base/file.h"
#include "base/loop.h"
#include "runtime/monitor/egress/egress.h"
#include "spec/hosts_file.h"

#define FIRST_TRY_MS 2000
#define TRIES 2
#define MAX_SOCKETS 32

static ares_channel channel;
static struct buffer hosts;
/* Those without events are free. */
static struct watch sockets[MAX_SOCKETS];
static struct timer timer;

static void await_timeout(void)
{
	struct timeval left;

	if (ares_timeout(channel, NULL, &left))
		timer_set(&timer, left.tv_sec * 1000 + left.tv_usec / 1000 + 1);
	else
		timer_stop(&timer);
}

/* `context` is the socket's watch, or NULL at a timeout. */
static void advance(void *context)
{
	const struct watch *socket = context;
	int fd = socket ? socket->fd : ARES_SOCKET_BAD;

	ares_process_fd(channel, fd, socket && socket->events & POLLOUT ? fd : ARES_SOCKET_BAD);
	await_timeout();
}

static void track_socket(void *unused, ares_socket_t fd, int readable, int writable)
{
	struct watch *entry = NULL;

	(void)unused;
	for_each_in_array(socket, sockets)
		if (socket->events ? socket->fd == fd : !entry)
			entry = socket;
	if (!entry)
		return;
	if (!entry->events)
		*entry = (struct watch){fd, advance, entry};
	watch_for(entry, (short)((readable ? POLLIN : 0) | (writable ? POLLOUT : 0)));
}

int resolver_open(struct error *err)
{
	char path[32];
	struct ares_options options = {
		.timeout = FIRST_TRY_MS,
		.tries = TRIES,
		.lookups = (char *)"b",
		.sock_state_cb = track_socket,
		.resolvconf_path = path,
	};

	timer.expired = advance;
	int result = read_all(EGRESS_FD_HOSTS, HOSTS_FILE_MAX_BYTES, &hosts);
	if (result < 0)
		return fail(err, result, "read the hosts file");

	snprintf(path, sizeof(path), "/proc/self/fd/%d", EGRESS_FD_RESOLV_CONF);
	result = ares_library_init(ARES_LIB_INIT_ALL);
	if (result == ARES_SUCCESS)
		result = ares_init_options(&channel, &options,
					   ARES_OPT_TIMEOUTMS | ARES_OPT_TRIES | ARES_OPT_LOOKUPS |
						   ARES_OPT_SOCK_STATE_CB | ARES_OPT_RESOLVCONF);
	if (result != ARES_SUCCESS)
		return fail_saying(err, -EIO, "set up the resolver: %s", ares_strerror(result));
	return 0;
}

static void add_addresses(struct lookup *lookup, const struct ares_addrinfo *found, int family)
{
	size_t most = lookup->count + MAX_ADDRESSES / 2;

	for (const struct ares_addrinfo_node *node = found->nodes; node && lookup->count < most;
	     node = node->ai_next)
		if (node->ai_family == family)
			lookup->addresses[lookup->count++] = ip_address_of(node->ai_addr);
}

static void take_answer(void *context, int status, int timeouts, struct ares_addrinfo *found)
{
	struct lookup *lookup = context;

	(void)timeouts;
	lookup->failure = ares_strerror(status == ARES_SUCCESS ? ARES_ENODATA : status);
	if (found) {
		/* IPv4 first: where only one of the two works, it is mostly this one. */
		add_addresses(lookup, found, AF_INET);
		add_addresses(lookup, found, AF_INET6);
		ares_freeaddrinfo(found);
	}
	lookup->done(lookup->context);
}

void resolver_start(const char *name, struct lookup *lookup)
{
	const struct ares_addrinfo_hints hints = {.ai_flags = ARES_AI_NOSORT,
						  .ai_socktype = SOCK_STREAM};
	char absolute[HOST_NAME_SIZE + 1];

	lookup->count =
		hosts_file_find(buffer_text(&hosts), name, lookup->addresses, MAX_ADDRESSES);
	snprintf(absolute, sizeof(absolute), "%s.", name);
	if (lookup->count > 0)
		lookup->done(lookup->context);
	else
		ares_getaddrinfo(channel, absolute, NULL, &hints, take_answer, lookup);
	await_timeout();
}
