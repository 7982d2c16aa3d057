/* The process outside: it judges each of the relay's requests, resolves, connects and reports. */
#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/loop.h"
#include "base/socket.h"
#include "runtime/monitor/egress/egress.h"

#define ATTEMPT_MS 3000
#define LAST_ATTEMPT_MS 20000

struct dial {
	bool is_taken;
	struct dial_request request;
	struct lookup lookup;
	/* How many of the addresses have been tried or refused. */
	size_t used;
	struct watch socket;
	struct timer patience;
	/* What the report will say, if nothing more happens. */
	enum report_kind verdict;
	char remote[INET6_ADDRSTRLEN];
	const char *reason;
};

static struct dialer {
	const struct egress_rules *rules;
	/* Without events once it is time to stop. */
	struct watch relay;
	int routes[2];
} dialer;
static struct dial dials[EGRESS_MAX_DIALS];

/* Reports first, so that no connection is used before it is on record. */
static void finish(struct dial *dial, bool connected)
{
	struct dial_reply reply = {
		dial->request.id,
		connected && address_is_allowed_private(dialer.rules,
							&dial->lookup.addresses[dial->used - 1])};

	report_connection(dial->verdict, dial->request.host, dial->request.port, dial->remote,
			  connected ? NULL : dial->reason);
	send_with_fds(dialer.relay.fd, &reply, sizeof(reply), &dial->socket.fd, connected);
	watch_close(&dial->socket);
	timer_stop(&dial->patience);
	dial->is_taken = false;
}

static const char *why_not(const struct ip_address *address)
{
	if (address_is_allowed_private(dialer.rules, address))
		return NULL;
	if (!address_is_global(address))
		return "the address is not globally reachable";
	for_each_in_array(routes, dialer.routes)
		if (address_is_own(*routes, address))
			return "the address is the host's own";
	return NULL;
}

static int begin_to_connect(const struct ip_address *address, uint16_t port)
{
	struct sockaddr_in v4 = {AF_INET, htons(port)};
	struct sockaddr_in6 v6 = {AF_INET6, htons(port)};
	auto_close int fd = or_errno(socket(address->family, SOCK_STREAM | SOCK_NONBLOCK, 0));
	if (fd < 0)
		return fd;

	memcpy(&v4.sin_addr, address->bytes, sizeof(v4.sin_addr));
	memcpy(&v6.sin6_addr, address->bytes, sizeof(v6.sin6_addr));
	setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
	/* Or a server that vanished would hold one of the relay's places forever. */
	setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
	int result = address->family == AF_INET ? connect(fd, (struct sockaddr *)&v4, sizeof(v4))
						: connect(fd, (struct sockaddr *)&v6, sizeof(v6));
	return result < 0 && errno != EINPROGRESS ? or_errno(result) : take_fd(&fd);
}

static void try_next_address(void *context)
{
	struct dial *dial = context;

	watch_close(&dial->socket);
	if (dial->lookup.count == 0)
		dial->reason = dial->lookup.failure;
	while (dial->used < dial->lookup.count) {
		const struct ip_address *address = &dial->lookup.addresses[dial->used++];
		const char *refusal = why_not(address);

		if (refusal && dial->verdict == REPORT_ALLOWED)
			continue;
		inet_ntop(address->family, address->bytes, dial->remote, sizeof(dial->remote));
		dial->reason = refusal;
		if (refusal)
			continue;

		dial->verdict = REPORT_ALLOWED;
		dial->socket.fd = begin_to_connect(address, dial->request.port);
		dial->reason = strerror(dial->socket.fd < 0 ? -dial->socket.fd : ETIMEDOUT);
		if (dial->socket.fd < 0)
			continue;
		watch_for(&dial->socket, POLLOUT);
		timer_set(&dial->patience,
			  dial->used < dial->lookup.count ? ATTEMPT_MS : LAST_ATTEMPT_MS);
		return;
	}
	finish(dial, false);
}

static void on_answer(void *context)
{
	struct dial *dial = context;
	int error = ETIMEDOUT;

	getsockopt(dial->socket.fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof(error)});
	dial->reason = strerror(error);
	if (error)
		try_next_address(dial);
	else
		finish(dial, true);
}

/* Stops at the relay's end, and if that has asked for what it knows that it cannot have. */
static void take_request(void *unused)
{
	struct dial *dial = dials;
	struct dial_request request;
	char host[HOST_NAME_SIZE];

	(void)unused;
	while (dial < dials + EGRESS_MAX_DIALS && dial->is_taken)
		dial++;
	if (read(dialer.relay.fd, &request, sizeof(request)) != sizeof(request) ||
	    !host_name_normalize(request.host, strnlen(request.host, sizeof(request.host)), host) ||
	    !egress_allows(dialer.rules, host, request.port) || dial == dials + EGRESS_MAX_DIALS) {
		loop_forget();
		return;
	}
	memcpy(request.host, host, strlen(host) + 1);
	*dial = (struct dial){.is_taken = true,
			      .request = request,
			      .lookup = {try_next_address, dial},
			      .socket = {-1, on_answer, dial},
			      .patience = {try_next_address, dial},
			      .verdict = REPORT_REFUSED};
	resolver_start(host, &dial->lookup);
}

void dialer_run(const struct egress_rules *rules, int relay, const int routes[2])
{
	dialer = (struct dialer){rules, {relay, take_request}, {routes[0], routes[1]}};
	report_send(&(struct egress_report){REPORT_READY});
	watch_for(&dialer.relay, POLLIN);
	while (dialer.relay.events)
		loop_turn();
	for_each_in_array(dial, dials) {
		dial->reason = "the container ended first";
		if (dial->is_taken)
			finish(dial, false);
	}
}
