#include "runtime/monitor/egress/dialer.h"

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/socket.h"
#include "runtime/monitor/egress/address.h"
#include "runtime/monitor/egress/report.h"

#define ATTEMPT_MS 3000
#define LAST_ATTEMPT_MS 20000

struct dial {
	bool in_use;
	struct dial_request request;
	struct lookup lookup;
	/* How many of the addresses have been tried or refused. */
	size_t used;
	int socket;
	int64_t deadline;
	/* What the report will say, if nothing more happens. */
	enum report_kind verdict;
	char remote[INET6_ADDRSTRLEN];
	const char *reason;
};

static struct dial dials[EGRESS_MAX_DIALS];

/* Reports first, so that no connection is used before it is on record. */
static void finish(const struct dialer *dialer, struct dial *dial, bool connected)
{
	struct dial_reply reply = {dial->request.id};

	report_connection(dialer->supervisor, dial->verdict, dial->request.host, dial->request.port,
			  dial->remote, connected ? NULL : dial->reason);
	send_with_fds(dialer->relay, &reply, sizeof(reply), &dial->socket, connected);
	close_fd(&dial->socket);
	dial->in_use = false;
}

static const char *why_not(const struct dialer *dialer, const struct ip_address *address)
{
	if (address_is_allowed_private(dialer->rules, address))
		return NULL;
	if (!address_is_global(address))
		return "the address is not globally reachable";
	for_each_in_array(routes, dialer->routes)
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

static void try_next_address(const struct dialer *dialer, struct dial *dial)
{
	if (dial->lookup.count == 0)
		dial->reason = dial->lookup.failure;
	while (dial->used < dial->lookup.count) {
		const struct ip_address *address = &dial->lookup.addresses[dial->used++];
		const char *refusal = why_not(dialer, address);

		if (refusal && dial->verdict == REPORT_ALLOWED)
			continue;
		inet_ntop(address->family, address->bytes, dial->remote, sizeof(dial->remote));
		dial->reason = refusal;
		if (refusal)
			continue;

		dial->verdict = REPORT_ALLOWED;
		dial->socket = begin_to_connect(address, dial->request.port);
		dial->deadline = clock_now_ms() +
				 (dial->used < dial->lookup.count ? ATTEMPT_MS : LAST_ATTEMPT_MS);
		if (dial->socket >= 0)
			return;
		dial->reason = strerror(-dial->socket);
	}
	finish(dialer, dial, false);
}

static void advance(const struct dialer *dialer, struct dial *dial, bool answered)
{
	if (dial->socket >= 0) {
		int error = ETIMEDOUT;

		if (!answered && clock_timeout(dial->deadline) > 0)
			return;
		if (answered)
			getsockopt(dial->socket, SOL_SOCKET, SO_ERROR, &error,
				   &(socklen_t){sizeof(error)});
		if (error == 0) {
			finish(dialer, dial, true);
			return;
		}
		dial->reason = strerror(error);
		close_fd(&dial->socket);
	}
	if (dial->lookup.done)
		try_next_address(dialer, dial);
}

/* False once the relay has ended, or has asked for what it knows that it cannot have. */
static bool take_request(struct dialer *dialer)
{
	struct dial_request request;
	char host[HOST_NAME_SIZE];

	if (read(dialer->relay, &request, sizeof(request)) != sizeof(request) ||
	    !host_name_normalize(request.host, strnlen(request.host, sizeof(request.host)), host) ||
	    !egress_allows(dialer->rules, host, request.port))
		return false;

	memcpy(request.host, host, strlen(host) + 1);
	for_each_in_array(dial, dials)
		if (!dial->in_use) {
			*dial = (struct dial){true, request, .socket = -1,
					      .verdict = REPORT_REFUSED};
			resolver_start(&dialer->resolver, host, &dial->lookup);
			return true;
		}
	return false;
}

struct polled {
	struct pollfd relay;
	struct pollfd resolver[RESOLVER_MAX_SOCKETS];
	struct pollfd dials[EGRESS_MAX_DIALS];
};

static int wait_for_news(const struct dialer *dialer, struct polled *polled)
{
	int64_t deadline = resolver_deadline(&dialer->resolver);

	polled->relay = (struct pollfd){dialer->relay, POLLIN};
	memcpy(polled->resolver, dialer->resolver.sockets, sizeof(polled->resolver));
	for (size_t i = 0; i < EGRESS_MAX_DIALS; i++) {
		polled->dials[i] = (struct pollfd){dials[i].in_use ? dials[i].socket : -1, POLLOUT};
		if (polled->dials[i].fd >= 0 && dials[i].deadline < deadline)
			deadline = dials[i].deadline;
	}
	return or_errno(TEMP_FAILURE_RETRY(poll(
		(void *)polled, sizeof(*polled) / sizeof(struct pollfd), clock_timeout(deadline))));
}

int dialer_run(struct dialer *dialer, struct error *err)
{
	report_send(dialer->supervisor, &(struct egress_report){REPORT_READY});
	for (;;) {
		struct polled polled;
		int result = wait_for_news(dialer, &polled);

		if (result < 0)
			return fail(err, result, "wait for the relay");
		resolver_advance(&dialer->resolver, polled.resolver);
		if (polled.relay.revents && !take_request(dialer))
			break;
		for (size_t i = 0; i < EGRESS_MAX_DIALS; i++)
			if (dials[i].in_use)
				advance(dialer, &dials[i], polled.dials[i].revents);
	}
	for_each_in_array(dial, dials)
		if (dial->in_use) {
			dial->reason = "the container ended first";
			finish(dialer, dial, false);
		}
	return 0;
}
