#include "runtime/monitor/egress/resolver.h"

#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/file.h"
#include "spec/hosts_file.h"

#define FIRST_TRY_MS 2000
#define TRIES 2

static void track_socket(void *context, ares_socket_t fd, int readable, int writable)
{
	struct resolver *resolver = context;
	struct pollfd *entry = NULL;

	for_each_in_array(socket, resolver->sockets)
		if (socket->fd == fd || (socket->fd < 0 && !entry))
			entry = socket;
	if (!entry)
		return;
	entry->events = (short)((readable ? POLLIN : 0) | (writable ? POLLOUT : 0));
	entry->fd = entry->events ? fd : -1;
}

int resolver_open(struct resolver *resolver, int resolv_conf, int hosts, struct error *err)
{
	char path[32];
	struct ares_options options = {
		.timeout = FIRST_TRY_MS,
		.tries = TRIES,
		.lookups = (char *)"b",
		.sock_state_cb = track_socket,
		.sock_state_cb_data = resolver,
		.resolvconf_path = path,
	};

	for_each_in_array(socket, resolver->sockets)
		socket->fd = -1;
	int result = read_all(hosts, HOSTS_FILE_MAX_BYTES, &resolver->hosts);
	if (result < 0)
		return fail(err, result, "read the hosts file");

	snprintf(path, sizeof(path), "/proc/self/fd/%d", resolv_conf);
	result = ares_library_init(ARES_LIB_INIT_ALL);
	if (result == ARES_SUCCESS)
		result = ares_init_options(&resolver->channel, &options,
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
	     node = node->ai_next) {
		if (node->ai_family != family)
			continue;
		struct ip_address *address = &lookup->addresses[lookup->count++];
		const struct sockaddr_in *v4 = (const void *)node->ai_addr;
		const struct sockaddr_in6 *v6 = (const void *)node->ai_addr;

		address->family = family;
		memcpy(address->bytes,
		       family == AF_INET ? (const void *)&v4->sin_addr : &v6->sin6_addr,
		       ip_address_size(address));
	}
}

static void take_answer(void *context, int status, int timeouts, struct ares_addrinfo *found)
{
	struct lookup *lookup = context;

	(void)timeouts;
	lookup->done = true;
	lookup->failure = ares_strerror(status == ARES_SUCCESS ? ARES_ENODATA : status);
	if (!found)
		return;
	/* IPv4 first: where only one of the two works, it is mostly this one. */
	add_addresses(lookup, found, AF_INET);
	add_addresses(lookup, found, AF_INET6);
	ares_freeaddrinfo(found);
}

void resolver_start(struct resolver *resolver, const char *name, struct lookup *lookup)
{
	const struct ares_addrinfo_hints hints = {.ai_flags = ARES_AI_NOSORT,
						  .ai_socktype = SOCK_STREAM};
	char absolute[HOST_NAME_SIZE + 1];

	*lookup = (struct lookup){};
	lookup->count = hosts_file_find(buffer_text(&resolver->hosts), name, lookup->addresses,
					MAX_ADDRESSES);
	lookup->done = lookup->count > 0;
	snprintf(absolute, sizeof(absolute), "%s.", name);
	if (!lookup->done)
		ares_getaddrinfo(resolver->channel, absolute, NULL, &hints, take_answer, lookup);
}

int64_t resolver_deadline(const struct resolver *resolver)
{
	struct timeval left;

	if (!ares_timeout(resolver->channel, NULL, &left))
		return NO_DEADLINE;
	return clock_now_ms() + left.tv_sec * 1000 + left.tv_usec / 1000 + 1;
}

void resolver_advance(struct resolver *resolver, const struct pollfd *polled)
{
	for (const struct pollfd *socket = polled; socket < polled + RESOLVER_MAX_SOCKETS; socket++)
		if (socket->revents)
			ares_process_fd(resolver->channel,
					socket->revents & ~POLLOUT ? socket->fd : ARES_SOCKET_BAD,
					socket->revents & POLLOUT ? socket->fd : ARES_SOCKET_BAD);
	/* For the queries whose time is up. */
	ares_process_fd(resolver->channel, ARES_SOCKET_BAD, ARES_SOCKET_BAD);
}
