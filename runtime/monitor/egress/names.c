#include "runtime/monitor/egress/names.h"

#include <netinet/tcp.h>
#include <stdio.h>
#include <sys/socket.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

#define DNS_PORT 53
#define FIRST_NAME_OFFSET 0x100
#define PROBE_AFTER_SECONDS 75

/* `address` is in host order. A stream listens. */
static int open_bound(int type, uint32_t address, uint16_t port)
{
	struct sockaddr_in local = {AF_INET, htons(port), {htonl(address)}};
	auto_close int fd = or_errno(socket(AF_INET, type | SOCK_NONBLOCK, 0));
	if (fd < 0)
		return fd;

	if (type == SOCK_STREAM) {
		setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
		/* Only a probe tells a client that has closed from one that is done sending. */
		setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
		setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &(int){PROBE_AFTER_SECONDS}, sizeof(int));
		/* A default such as BBR would pace even this hop, with a timer a packet. */
		setsockopt(fd, IPPROTO_TCP, TCP_CONGESTION, "reno", strlen("reno"));
	}
	if (bind(fd, (struct sockaddr *)&local, sizeof(local)) < 0 ||
	    (type == SOCK_STREAM && listen(fd, EGRESS_MAX_CONNECTIONS) < 0))
		return or_errno(-1);
	return take_fd(&fd);
}

static bool is_taken(const struct names *names, uint32_t address)
{
	for (size_t i = 0; i < names->count; i++)
		if (names->listeners[i].address == address)
			return true;
	return false;
}

/* By the name's hash, so that a restored program's idea of it is still right. */
static uint32_t choose_address(const struct names *names, const char *host)
{
	for (size_t i = 0; i < names->count; i++)
		if (text_is(names->listeners[i].host, host))
			return names->listeners[i].address;

	for (uint64_t hash = text_hash(host, strlen(host));; hash++) {
		uint32_t offset = hash % (EGRESS_BLOCK_SIZE - FIRST_NAME_OFFSET);
		uint32_t address = names->block + FIRST_NAME_OFFSET + offset;

		if (!is_taken(names, address))
			return address;
	}
}

/* No look-up would bring back a listener of localhost. */
static int64_t worth(const struct listener *listener)
{
	return text_is(listener->host, "localhost") ? INT64_MAX : listener->last_used;
}

/* When all are in use, the one that has been idle longest makes way. */
static void add_listener(struct names *names, int socket, const char *host, uint32_t address,
			 uint16_t port)
{
	struct listener *place = names->listeners;

	if (names->count < EGRESS_MAX_LISTENERS) {
		place += names->count++;
	} else {
		for_each_in_array(listener, names->listeners)
			if (worth(listener) < worth(place))
				place = listener;
		watch_close(&place->socket);
	}
	*place = (struct listener){
		{socket, names->accept, place}, address, port, .last_used = clock_now_ms()};
	snprintf(place->host, sizeof(place->host), "%s", host);
	watch_for(&place->socket, POLLIN);
}

static bool listen_for(struct names *names, const char *host, uint32_t address, uint16_t port)
{
	for (struct listener *open = names->listeners; open < names->listeners + names->count;
	     open++)
		if (open->address == address && open->port == port) {
			open->last_used = clock_now_ms();
			return true;
		}

	int socket = open_bound(SOCK_STREAM, address, port);
	if (socket < 0) {
		report_connection(REPORT_REFUSED, host, port, NULL,
				  socket == -EADDRINUSE
					  ? "the container listens on this port itself"
					  : strerror(-socket));
		return false;
	}
	add_listener(names, socket, host, address, port);
	return true;
}

/* Returns 0 if none of the name's ports could be opened. */
static uint32_t open_name(struct names *names, const char *host)
{
	struct egress_report report = {REPORT_NAMED, choose_address(names, host)};
	bool is_new = !is_taken(names, report.address), opened = false;

	for_each(rule, names->rules->hosts)
		if (host_rule_covers(rule, host))
			opened |= listen_for(names, host, report.address, rule->port);
	if (!opened)
		return 0;
	snprintf(report.host, sizeof(report.host), "%s", host);
	if (is_new)
		report_send(&report);
	return report.address;
}

static void report_refusal(struct names *names, const struct dns_question *question)
{
	if (text_is(names->last_refused.name, question->name) &&
	    names->last_refused.type != question->type) {
		names->last_refused = (struct dns_question){};
		return;
	}
	names->last_refused = *question;
	report_connection(REPORT_REFUSED, question->name, 0, NULL, "the name is not allowed");
}

static size_t make_reply(struct names *names, uint8_t *message, const struct dns_question *question)
{
	char host[HOST_NAME_SIZE];

	if (!host_name_normalize(question->name, strlen(question->name), host) ||
	    !egress_allows_name(names->rules, host)) {
		report_refusal(names, question);
		return dns_make_reply(message, question, DNS_NO_SUCH_NAME, 0);
	}
	if (question->type != DNS_TYPE_A)
		return dns_make_reply(message, question, DNS_SUCCESS, 0);
	uint32_t address = open_name(names, host);
	return dns_make_reply(message, question, address ? DNS_SUCCESS : DNS_SERVER_FAILURE,
			      address);
}

bool names_answer(struct names *names)
{
	uint8_t message[DNS_MAX_BYTES];
	struct dns_question question;
	struct sockaddr_in client;
	socklen_t client_size = sizeof(client);
	ssize_t size = recvfrom(names->resolver.fd, message, sizeof(message), 0,
				(struct sockaddr *)&client, &client_size);

	if (size < 0)
		return false;
	size_t reply_size = dns_parse_query(message, size, &question)
				    ? make_reply(names, message, &question)
				    : dns_make_complaint(message, size);
	if (reply_size)
		sendto(names->resolver.fd, message, reply_size, 0, (struct sockaddr *)&client,
		       client_size);
	return true;
}

static void on_query(void *names)
{
	names_answer(names);
}

/* Clients take this name for 127.0.0.1 without asking. */
static int open_localhost(struct names *names, uint32_t address, struct error *err)
{
	for_each(rule, names->rules->hosts) {
		if (!host_rule_covers(rule, "localhost"))
			continue;
		if (names->count == EGRESS_MAX_LISTENERS)
			return refuse(err, "at most %d ports of localhost can be allowed",
				      EGRESS_MAX_LISTENERS);
		int fd = open_bound(SOCK_STREAM, address, rule->port);
		/* The rule is there twice, or another container of the pod answers already. */
		if (fd == -EADDRINUSE)
			continue;
		if (fd < 0)
			return fail(err, fd, "open localhost:%u in the container", rule->port);
		add_listener(names, fd, "localhost", address, rule->port);
	}
	return 0;
}

int names_open(struct names *names, const string_list *looked_up, struct error *err)
{
	char host[HOST_NAME_SIZE];
	uint32_t first = names->is_linked ? EGRESS_FIRST_LINKED_BLOCK : EGRESS_FIRST_BLOCK;
	int fd = -EADDRINUSE;

	for (unsigned i = 0; i < EGRESS_BLOCKS && fd == -EADDRINUSE; i++) {
		names->block = first + i * EGRESS_BLOCK_SIZE;
		fd = open_bound(SOCK_DGRAM, names->block + EGRESS_RESOLVER, DNS_PORT);
	}
	if (fd < 0)
		return fail(err, fd, "open port 53 in the container");
	names->resolver = (struct watch){fd, on_query, names};
	watch_for(&names->resolver, POLLIN);
	if (open_localhost(names, INADDR_LOOPBACK, err) < 0 ||
	    (names->is_linked && open_localhost(names, names->block + EGRESS_LOCALHOST, err) < 0))
		return err->code;
	/* A restored program will not ask for these again. */
	for_each(name, *looked_up)
		if (host_name_normalize(*name, strlen(*name), host) &&
		    egress_allows_name(names->rules, host))
			open_name(names, host);
	return 0;
}
