#include "runtime/monitor/egress/resolver.h"

#include <stdio.h>
#include <string.h>

#include "base/file.h"
#include "spec/hosts_file.h"

#define FIRST_TRY_MS 2000
#define TRIES 2

static void await_timeout(struct resolver *resolver)
{
	struct timeval left;

	if (ares_timeout(resolver->channel, NULL, &left))
		timer_set(&resolver->timer, left.tv_sec * 1000 + left.tv_usec / 1000 + 1);
	else
		timer_stop(&resolver->timer);
}

static void on_timeout(void *context)
{
	struct resolver *resolver = context;

	ares_process_fd(resolver->channel, ARES_SOCKET_BAD, ARES_SOCKET_BAD);
	await_timeout(resolver);
}

static void on_socket(void *context)
{
	const struct resolver_socket *socket = context;
	int fd = socket->watch.fd;

	ares_process_fd(socket->resolver->channel, fd,
			socket->watch.events & POLLOUT ? fd : ARES_SOCKET_BAD);
	await_timeout(socket->resolver);
}

static void track_socket(void *context, ares_socket_t fd, int readable, int writable)
{
	struct resolver *resolver = context;
	struct resolver_socket *entry = NULL;

	for_each_in_array(socket, resolver->sockets)
		if (socket->watch.events ? socket->watch.fd == fd : !entry)
			entry = socket;
	if (!entry)
		return;
	if (!entry->watch.events)
		*entry = (struct resolver_socket){resolver, {fd, on_socket, entry}};
	watch_for(&entry->watch, (short)((readable ? POLLIN : 0) | (writable ? POLLOUT : 0)));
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

	resolver->timer = (struct timer){on_timeout, resolver};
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
	lookup->failure = ares_strerror(status == ARES_SUCCESS ? ARES_ENODATA : status);
	if (found) {
		/* IPv4 first: where only one of the two works, it is mostly this one. */
		add_addresses(lookup, found, AF_INET);
		add_addresses(lookup, found, AF_INET6);
		ares_freeaddrinfo(found);
	}
	lookup->done(lookup->context);
}

void resolver_start(struct resolver *resolver, const char *name, struct lookup *lookup)
{
	const struct ares_addrinfo_hints hints = {.ai_flags = ARES_AI_NOSORT,
						  .ai_socktype = SOCK_STREAM};
	char absolute[HOST_NAME_SIZE + 1];

	lookup->count = hosts_file_find(buffer_text(&resolver->hosts), name, lookup->addresses,
					MAX_ADDRESSES);
	snprintf(absolute, sizeof(absolute), "%s.", name);
	if (lookup->count > 0)
		lookup->done(lookup->context);
	else
		ares_getaddrinfo(resolver->channel, absolute, NULL, &hints, take_answer, lookup);
	await_timeout(resolver);
}
