/* The process in the container's network: it answers DNS, accepts connections and carries them. */
#include <netinet/tcp.h>
#include <string.h>
#include <sys/socket.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/socket.h"
#include "runtime/monitor/egress/connection.h"
#include "runtime/monitor/egress/egress.h"
#include "runtime/monitor/egress/names.h"

/* A client is heard first, so that a server never learns of a connection that is refused. */
#define WEB_CLIENT_SPEAKS_WITHIN_MS 1000
#define CLIENT_SPEAKS_WITHIN_MS 200
#define FINISH_WITHIN_MS 1000

/* A connection's place is its id with the dialer, and stays taken while a dial is out. */
struct place {
	struct connection *connection;
	/* Ends when it is time to dial without having heard the client. */
	struct timer patience;
	bool awaits_reply;
};

static struct relay {
	struct watch monitor, dialer;
	const struct interceptor *interceptor;
	size_t dials, connections;
	/* Set once the container has ended. */
	struct timer time_to_finish;
	bool is_out_of_time, has_lost_dialer;
	struct place places[EGRESS_MAX_CONNECTIONS];
	struct names names;
} relay;

static bool is_intercepted(const struct connection *connection)
{
	return relay.interceptor && relay.interceptor->covers(connection);
}

static void end_connection(struct place *place, bool reset)
{
	if (place->connection->tunnel)
		relay.interceptor->release(place->connection);
	timer_stop(&place->patience);
	connection_free(place->connection, reset);
	place->connection = NULL;
	relay.connections--;
}

static void note_who_spoke(const struct connection *connection)
{
	for (size_t i = 0; i < relay.names.count; i++) {
		struct listener *listener = &relay.names.listeners[i];
		if (listener->port == connection->port && !strcmp(listener->host, connection->host))
			listener->server_speaks_first = connection->received == 0;
	}
}

static void dial_if_due(void *context)
{
	struct place *place = context;
	struct connection *connection = place->connection;

	if (!connection || connection->dialing || relay.dials == EGRESS_MAX_DIALS)
		return;
	/* Where headers are injected, the client's first bytes say whether there is TLS to open. */
	if (!connection_is_heard(connection) &&
	    (place->patience.is_set || is_intercepted(connection)))
		return;
	struct dial_request request = {.id = place - relay.places, .port = connection->port};
	memcpy(request.host, connection->host, sizeof(request.host));
	send_with_fds(relay.dialer.fd, &request, sizeof(request), NULL, 0);
	connection->dialing = place->awaits_reply = true;
	relay.dials++;
	note_who_spoke(connection);
}

static void advance(void *context)
{
	struct place *place = context;
	struct connection *connection = place->connection;
	const struct inspection *inspection = &connection->inspection;
	int result =
		(connection->tunnel ? relay.interceptor->advance : connection_advance)(connection);

	if (inspection->refusal)
		report_connection(REPORT_REFUSED,
				  inspection->other.text[0] ? inspection->other.text
							    : connection->host,
				  connection->port, NULL, inspection->refusal);
	else if (result < 0 && !connection->dialing)
		report_connection(REPORT_ABANDONED, connection->host, connection->port, NULL,
				  "the client gave up");
	if (result <= 0 || (connection->server_told && relay.time_to_finish.is_set))
		end_connection(place, result < 0);
	else
		dial_if_due(place);
}

static void on_client(void *context)
{
	struct place *place = context;

	/* Or a server that hangs would keep the place for as long as it does. */
	if (connection_awaits_only_server(place->connection))
		end_connection(place, false);
	else
		advance(place);
}

static struct place *free_place(void)
{
	for_each_in_array(place, relay.places)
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

static bool accept_client(struct listener *listener)
{
	int client = accept4(listener->socket.fd, NULL, NULL, SOCK_NONBLOCK);

	if (client < 0)
		return false;
	struct place *place = free_place();
	struct connection *connection =
		place ? connection_new(listener->host, listener->port) : NULL;
	if (!connection) {
		report_connection(REPORT_REFUSED, listener->host, listener->port, NULL,
				  "too many connections are open");
		close_with_reset(&client);
		return true;
	}
	setsockopt(client, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
	listener->last_used = clock_now_ms();
	*place = (struct place){connection, {dial_if_due, place}};
	connection->client = (struct watch){client, on_client, place};
	connection->server = (struct watch){-1, advance, place};
	relay.connections++;
	timer_set(&place->patience, patience_ms(listener));
	advance(place);
	return true;
}

static void on_listener(void *listener)
{
	accept_client(listener);
}

static int attach_server(struct connection *connection, int server, bool is_private)
{
	connection->server.fd = server;
	return is_intercepted(connection) ? relay.interceptor->take(connection, is_private) : 0;
}

static void take_reply(void *unused)
{
	auto_fd_list struct fd_list server = {};
	struct dial_reply reply;
	int size = receive_with_fds(relay.dialer.fd, &reply, sizeof(reply), &server);

	(void)unused;
	/* Out of descriptors, the reply arrives without its socket. */
	relay.has_lost_dialer =
		(size != sizeof(reply) && size != -EMSGSIZE) || reply.id >= EGRESS_MAX_CONNECTIONS;
	if (relay.has_lost_dialer)
		return;
	struct place *place = &relay.places[reply.id];
	place->awaits_reply = false;
	if (place->connection && server.count == 1 &&
	    attach_server(place->connection, take_fd(&server.fds[0]), reply.is_private) == 0)
		advance(place);
	else if (place->connection)
		end_connection(place, true);
	if (relay.dials-- == EGRESS_MAX_DIALS)
		for_each_in_array(waiting, relay.places)
			dial_if_due(waiting);
}

/* The container has ended, so what waits in the queues is all that there will be. */
static void begin_to_finish(void *context)
{
	struct timer *timer = context;

	watch_for(&relay.monitor, 0);
	timer_set(timer, FINISH_WITHIN_MS);
	for (size_t i = 0; i < relay.names.count; i++)
		while (accept_client(&relay.names.listeners[i]) &&
		       clock_timeout(timer->deadline) > 0)
			continue;
	while (names_answer(&relay.names) && clock_timeout(timer->deadline) > 0)
		continue;
	for_each_in_array(place, relay.places)
		if (place->connection)
			advance(place);
}

int relay_run(const struct egress_rules *rules, const string_list *looked_up, bool is_linked,
	      int dialer, const struct interceptor *interceptor, struct error *err)
{
	relay.interceptor = interceptor;
	relay.time_to_finish = (struct timer){loop_raise_flag, &relay.is_out_of_time};
	relay.monitor =
		(struct watch){EGRESS_FD_RELAY_REPORTS, begin_to_finish, &relay.time_to_finish};
	relay.dialer = (struct watch){dialer, take_reply};
	relay.names.rules = rules;
	relay.names.is_linked = is_linked;
	relay.names.accept = on_listener;
	if (names_open(&relay.names, looked_up, err) < 0)
		return err->code;
	report_send(&(struct egress_report){REPORT_READY, relay.names.block});
	watch_for(&relay.monitor, POLLIN);
	watch_for(&relay.dialer, POLLIN);
	while (!relay.has_lost_dialer && !relay.is_out_of_time &&
	       (relay.connections || !relay.time_to_finish.is_set))
		loop_turn();
	return relay.has_lost_dialer ? fail(err, -EPIPE, "hear from the dialer") : 0;
}
