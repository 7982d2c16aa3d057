#include "sandbox/port/forward.h"

#include <signal.h>

#include "base/clock.h"
#include "base/loop.h"
#include "runtime/monitor/monitor.h"
#include "runtime/state/follow.h"
#include "sandbox/port/carrier.h"

/* After a failure to take a connection, which would repeat itself at once. */
#define RETRY_MS 500
/* After the session's end, for the carriers to deliver what they have. */
#define DRAIN_MS 2000
/* Of carriers that have yet to reach the init. More would only queue at its door, before calls. */
#define MAX_ARRIVING 32
#define REPEAT_MS 60000

struct forward {
	const struct port_target *target;
	ARRAY(struct entrance) entrances;
	LIST_HEAD(, connection) connections;
	size_t count, arriving;
	/* Held while there is a connection. */
	int awake;
	struct timer retry;
	struct follower follower;
	struct watch change;
	struct error warned;
	int64_t warned_at;
	struct error *err;
	int result;
};

struct entrance {
	struct watch socket;
	uint16_t port;
	struct forward *forward;
};

struct connection {
	struct worker carrier;
	struct watch news;
	struct forward *forward;
	bool has_arrived;
	LIST_ENTRY(connection) entry;
};

/* A client that polls for a server would otherwise fill the terminal, or a pipe that is not read.
 */
static void warn_once(struct forward *forward, const struct error *failure)
{
	if (text_is(failure->message, forward->warned.message) &&
	    clock_now_ms() < forward->warned_at + REPEAT_MS)
		return;
	forward->warned = *failure;
	forward->warned_at = clock_now_ms();
	warning("%s", failure->message);
}

/* Those past the limit wait in the kernel's queue. */
static void choose_wait(void *context)
{
	struct forward *forward = context;
	bool has_room = forward->count < MAX_CONNECTIONS && forward->arriving < MAX_ARRIVING &&
			!forward->retry.is_set;

	for_each(entrance, forward->entrances)
		watch_for(&entrance->socket, has_room ? POLLIN : 0);
}

static void note_arrival(struct connection *connection)
{
	connection->forward->arriving -= !connection->has_arrived;
	connection->has_arrived = true;
	choose_wait(connection->forward);
}

static void end_connection(struct connection *connection)
{
	struct forward *forward = connection->forward;

	note_arrival(connection);
	watch_for(&connection->news, 0);
	worker_dismiss(&connection->carrier);
	LIST_REMOVE(connection, entry);
	free(connection);
	if (--forward->count == 0) {
		container_mark_used(&forward->target->container);
		close_fd(&forward->awake);
	}
	choose_wait(forward);
}

static void on_carrier(void *context)
{
	struct connection *connection = context;
	struct error said;

	if (!carrier_hear(&connection->carrier, &said))
		end_connection(connection);
	else if (said.message[0])
		warn_once(connection->forward, &said);
	else
		note_arrival(connection);
}

static int take_connection(struct entrance *entrance, struct error *err)
{
	struct forward *forward = entrance->forward;
	auto_close int client = accept4(entrance->socket.fd, NULL, NULL, SOCK_CLOEXEC);
	auto_worker struct worker carrier = NO_WORKER;

	if (client < 0)
		return errno == EAGAIN || errno == ECONNABORTED
			       ? 0
			       : fail(err, -errno, "accept a connection");
	/* First, so that no idle pause falls between the wake and this. */
	auto_close int awake =
		forward->count ? -1 : container_keep_awake(&forward->target->container);
	if (carrier_start(forward->target, entrance->port, client, &carrier, err) < 0)
		return err->code;
	struct connection *connection = malloc(sizeof(*connection));
	if (!connection)
		return fail(err, -ENOMEM, "accept a connection");
	*connection =
		(struct connection){carrier, {carrier.socket, on_carrier, connection}, forward};
	carrier = (struct worker)NO_WORKER;
	LIST_INSERT_HEAD(&forward->connections, connection, entry);
	watch_for(&connection->news, POLLIN);
	forward->arriving++;
	if (forward->count++ == 0)
		forward->awake = take_fd(&awake);
	return 0;
}

static void on_client(void *context)
{
	struct entrance *entrance = context;
	struct error failure;

	if (take_connection(entrance, &failure) < 0) {
		warn_once(entrance->forward, &failure);
		timer_set(&entrance->forward->retry, RETRY_MS);
	}
	choose_wait(entrance->forward);
}

static void watch_session(struct forward *forward)
{
	forward->change.fd = forward->follower.fd;
	watch_for(&forward->change, POLLIN);
	if (forward->result == 0 && forward->follower.state == FOLLOWED_ENDED)
		forward->result = 1;
}

static void on_change(void *context)
{
	struct forward *forward = context;

	watch_for(&forward->change, 0);
	forward->result = follower_advance(&forward->follower, forward->err);
	watch_session(forward);
}

static void wind_up(struct forward *forward, bool *is_stopped)
{
	struct timer patience = {loop_raise_flag, is_stopped};

	watch_for(&forward->change, 0);
	follower_close(&forward->follower);
	timer_stop(&forward->retry);
	for_each(entrance, forward->entrances)
		watch_close(&entrance->socket);
	timer_set(&patience, DRAIN_MS);
	while (forward->count && !*is_stopped)
		loop_turn();
	timer_stop(&patience);
	for (struct connection *next, *one = LIST_FIRST(&forward->connections); one; one = next) {
		next = LIST_NEXT(one, entry);
		end_connection(one);
	}
}

int forward_run(const struct port_target *target, const forwarded_ports *ports, int stop,
		struct error *err)
{
	auto_arena struct arena arena = {};
	struct forward forward = {target, .awake = -1, .retry = {choose_wait, &forward},
				  .change = {-1, on_change, &forward}, .err = err};
	bool is_stopped = false;
	struct watch stopping = {stop, loop_raise_flag, &is_stopped};

	for_each(port, *ports)
		*array_push(&arena, &forward.entrances) =
			(struct entrance){{port->socket, on_client}, port->listener.port, &forward};
	for_each(entrance, forward.entrances)
		entrance->socket.context = entrance;
	/* As for an init that a dump has ended, which makes it ask the record. */
	forward.result = follower_begin(&forward.follower, target->address.root, target->address.id,
					128 + SIGKILL, err);
	watch_session(&forward);
	watch_for(&stopping, POLLIN);
	choose_wait(&forward);
	while (forward.result == 0 && !is_stopped)
		loop_turn();
	wind_up(&forward, &is_stopped);
	watch_for(&stopping, 0);
	return forward.result;
}
