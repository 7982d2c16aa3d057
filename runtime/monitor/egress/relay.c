#include "runtime/monitor/egress/relay.h"

#include <netinet/tcp.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/socket.h"
#include "runtime/monitor/egress/connection.h"
#include "runtime/monitor/egress/localhost.h"
#include "runtime/monitor/egress/names.h"
#include "runtime/monitor/egress/report.h"

/* A client is heard first, so that a server never learns of a connection that is refused. */
#define WEB_CLIENT_SPEAKS_WITHIN_MS 1000
#define CLIENT_SPEAKS_WITHIN_MS 200
#define FINISH_WITHIN_MS 1000

struct relay {
	int supervisor;
	int dialer;
	size_t dials;
	/* NO_DEADLINE while the container lasts. */
	int64_t finish_at;
	/* A connection's place is its id with the dialer, and stays taken while a dial is out. */
	struct place {
		struct connection *connection;
		bool awaits_reply;
		bool ready;
	} places[EGRESS_MAX_CONNECTIONS];
	struct names names;
};

enum {
	POLL_SUPERVISOR,
	POLL_DIALER,
	POLL_RESOLVER,
	POLL_FIRST_LISTENER,
	MAX_POLLED = POLL_FIRST_LISTENER + EGRESS_MAX_LISTENERS + 2 * EGRESS_MAX_CONNECTIONS,
};

static void end_connection(struct place *place, bool reset)
{
	connection_free(place->connection, reset);
	place->connection = NULL;
}

static struct place *free_place(struct relay *relay)
{
	for_each_in_array(place, relay->places)
		if (!place->connection && !place->awaits_reply)
			return place;
	return NULL;
}

static int patience_ms(const struct listener *listener)
{
	if (listener->port == 80 || listener->port == 443)
		return WEB_CLIENT_SPEAKS_WITHIN_MS;
	return listener->server_speaks_first ? 0 : CLIENT_SPEAKS_WITHIN_MS;
}

static bool accept_client(struct relay *relay, struct listener *listener)
{
	int client = accept4(listener->socket, NULL, NULL, SOCK_NONBLOCK);
	if (client < 0)
		return false;

	struct place *place = free_place(relay);
	if (!place ||
	    !(place->connection = connection_new(client, listener->host, listener->port))) {
		report_connection(relay->supervisor, REPORT_REFUSED, listener->host, listener->port,
				  NULL, "too many connections are open");
		close_with_reset(&client);
		return true;
	}
	setsockopt(client, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
	listener->last_used = clock_now_ms();
	place->connection->dial_at = listener->last_used + patience_ms(listener);
	place->ready = true;
	return true;
}

static void note_who_spoke(struct relay *relay, const struct connection *connection)
{
	for (size_t i = 0; i < relay->names.count; i++) {
		struct listener *listener = &relay->names.listeners[i];

		if (listener->port == connection->port && !strcmp(listener->host, connection->host))
			listener->server_speaks_first = connection->received == 0;
	}
}

static void dial_if_due(struct relay *relay, struct place *place)
{
	struct connection *connection = place->connection;

	if (connection->dialing || relay->dials == EGRESS_MAX_DIALS ||
	    (!connection_is_heard(connection) && clock_now_ms() < connection->dial_at))
		return;

	struct dial_request request = {.id = place - relay->places, .port = connection->port};
	memcpy(request.host, connection->host, sizeof(request.host));
	send_with_fds(relay->dialer, &request, sizeof(request), NULL, 0);
	connection->dialing = place->awaits_reply = true;
	relay->dials++;
	note_who_spoke(relay, connection);
}

static int take_reply(struct relay *relay, struct error *err)
{
	auto_fd_list struct fd_list server = {};
	struct dial_reply reply;
	int size = receive_with_fds(relay->dialer, &reply, sizeof(reply), &server);

	/* Out of descriptors, the reply arrives without its socket. */
	if ((size != sizeof(reply) && size != -EMSGSIZE) || reply.id >= EGRESS_MAX_CONNECTIONS)
		return fail(err, -EPIPE, "hear from the dialer");

	struct place *place = &relay->places[reply.id];
	relay->dials--;
	place->awaits_reply = false;
	place->ready = true;
	if (place->connection && server.count == 1)
		place->connection->server = take_fd(&server.fds[0]);
	else if (place->connection)
		end_connection(place, true);
	return 0;
}

static void advance(struct relay *relay, struct place *place)
{
	struct connection *connection = place->connection;
	const struct inspection *inspection = &connection->inspection;
	int result = place->ready ? connection_advance(connection) : 1;

	place->ready = false;
	if (inspection->refusal)
		report_connection(relay->supervisor, REPORT_REFUSED,
				  inspection->other.text[0] ? inspection->other.text
							    : connection->host,
				  connection->port, NULL, inspection->refusal);
	else if (result < 0 && !connection->dialing)
		report_connection(relay->supervisor, REPORT_REFUSED, connection->host,
				  connection->port, NULL, "the client gave up");

	if (result <= 0 || (connection->server_told && relay->finish_at != NO_DEADLINE))
		end_connection(place, result < 0);
	else
		dial_if_due(relay, place);
}

/* A socket that nothing is wanted of is left out, or its hang-up would wake the loop forever. */
static struct pollfd polled(int fd, short events)
{
	return (struct pollfd){.fd = events ? fd : -1, .events = events};
}

static size_t list_sockets(const struct relay *relay, struct pollfd *fds, int64_t *deadline)
{
	size_t count = POLL_FIRST_LISTENER;

	*deadline = relay->finish_at;
	fds[POLL_SUPERVISOR] = polled(relay->supervisor, *deadline == NO_DEADLINE ? POLLIN : 0);
	fds[POLL_DIALER] = polled(relay->dialer, POLLIN);
	fds[POLL_RESOLVER] = polled(relay->names.resolver, POLLIN);
	for (size_t i = 0; i < relay->names.count; i++)
		fds[count++] = polled(relay->names.listeners[i].socket, POLLIN);
	for_each_in_array(place, relay->places) {
		const struct connection *connection = place->connection;

		if (!connection)
			continue;
		fds[count++] = polled(connection->client, connection_client_events(connection));
		fds[count++] = polled(connection->server, connection_server_events(connection));
		if (!connection->dialing && relay->dials < EGRESS_MAX_DIALS &&
		    connection->dial_at < *deadline)
			*deadline = connection->dial_at;
	}
	return count;
}

/* The container has ended, so what waits in the queues is all that there will be. */
static void begin_to_finish(struct relay *relay)
{
	relay->finish_at = clock_now_ms() + FINISH_WITHIN_MS;
	for (size_t i = 0; i < relay->names.count; i++)
		while (accept_client(relay, &relay->names.listeners[i]) &&
		       clock_timeout(relay->finish_at) > 0)
			continue;
	while (names_answer(&relay->names) && clock_timeout(relay->finish_at) > 0)
		continue;
}

static int run_once(struct relay *relay, struct error *err)
{
	struct pollfd fds[MAX_POLLED];
	int64_t deadline;
	size_t count = list_sockets(relay, fds, &deadline);

	if (poll(fds, count, clock_timeout(deadline)) < 0 && errno != EINTR)
		return fail(err, -errno, "wait for the container's connections");

	const struct pollfd *pair = &fds[POLL_FIRST_LISTENER + relay->names.count];
	for_each_in_array(place, relay->places)
		if (place->connection) {
			place->ready = pair[0].revents || pair[1].revents;
			/* Or a server that hangs would keep the place for as long as it does. */
			if (pair[0].revents && connection_awaits_only_server(place->connection))
				end_connection(place, false);
			pair += 2;
		}
	for (size_t i = 0; i < relay->names.count; i++)
		if (fds[POLL_FIRST_LISTENER + i].revents)
			accept_client(relay, &relay->names.listeners[i]);
	if (fds[POLL_RESOLVER].revents) {
		localhost_keep_open(&relay->names);
		names_answer(&relay->names);
	}
	if (fds[POLL_DIALER].revents && take_reply(relay, err) < 0)
		return err->code;
	if (fds[POLL_SUPERVISOR].revents)
		begin_to_finish(relay);
	for_each_in_array(place, relay->places)
		if (place->connection)
			advance(relay, place);
	return 0;
}

static bool is_finished(const struct relay *relay)
{
	if (relay->finish_at == NO_DEADLINE)
		return false;
	for_each_in_array(place, relay->places)
		if (place->connection)
			return clock_timeout(relay->finish_at) == 0;
	return true;
}

int relay_run(const struct egress_rules *rules, const string_list *looked_up, int supervisor,
	      int dialer, struct error *err)
{
	static struct relay relay;

	relay.supervisor = relay.names.supervisor = supervisor;
	relay.dialer = dialer;
	relay.finish_at = NO_DEADLINE;
	relay.names.rules = rules;
	if (names_open(&relay.names, err) < 0 || localhost_open(&relay.names, err) < 0)
		return err->code;
	names_reopen(&relay.names, looked_up);

	report_send(supervisor, &(struct egress_report){REPORT_READY, relay.names.block});
	while (!is_finished(&relay))
		if (run_once(&relay, err) < 0)
			return err->code;
	return 0;
}
