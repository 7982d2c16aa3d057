#include "server/front/connections.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "server/front/front.h"
#include "server/order.h"

#define FIRST_HEAD_WITHIN_MS 10000
#define TURNED_AWAY_WITHIN_MS 2000
#define MAX_OF_ONE_TENANT (MAX_CONNECTIONS / 2)
#define LOOK_EVERY_MS 1000

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
/* By when each last ended a request, or came. */
static TAILQ_HEAD(, connection) all = TAILQ_HEAD_INITIALIZER(all);

static void cut(struct connection *connection)
{
	shutdown(connection->socket, SHUT_RDWR);
	counters.connections -= !connection->is_cut;
	connection->is_cut = true;
}

struct connection *connection_add(int socket)
{
	struct connection *added = calloc(1, sizeof(*added)), *other;

	if (!added)
		abort();
	pthread_mutex_lock(&lock);
	TAILQ_FOREACH(other, &all, entry)
		if (counters.connections < MAX_CONNECTIONS)
			break;
		else if (other->tenant < 0)
			cut(other);
	added->socket = socket;
	added->tenant = -1;
	added->is_turned_away = counters.connections++ >= MAX_CONNECTIONS;
	connection_allow(added,
			 added->is_turned_away ? TURNED_AWAY_WITHIN_MS : FIRST_HEAD_WITHIN_MS);
	TAILQ_INSERT_TAIL(&all, added, entry);
	pthread_mutex_unlock(&lock);
	return added;
}

void connection_remove(struct connection *connection)
{
	pthread_mutex_lock(&lock);
	TAILQ_REMOVE(&all, connection, entry);
	counters.connections -= !connection->is_cut;
	pthread_mutex_unlock(&lock);
	free(connection);
}

void connection_allow(struct connection *connection, int64_t milliseconds)
{
	connection->deadline = milliseconds ? clock_now_ms() + milliseconds : NO_DEADLINE;
}

bool connection_set_tenant(struct connection *connection, int tenant)
{
	const struct connection *other;
	size_t count = 0;

	pthread_mutex_lock(&lock);
	TAILQ_REMOVE(&all, connection, entry);
	for (other = TAILQ_FIRST(&all); tenant >= 0 && other; other = TAILQ_NEXT(other, entry))
		count += other->tenant == tenant;
	connection->tenant = count < MAX_OF_ONE_TENANT ? tenant : -1;
	TAILQ_INSERT_TAIL(&all, connection, entry);
	pthread_mutex_unlock(&lock);
	return count < MAX_OF_ONE_TENANT;
}

void connections_watch(void)
{
	struct connection *connection;

	while (wait_readable(FRONT_FD_BROKER, clock_now_ms() + LOOK_EVERY_MS) == -ETIMEDOUT) {
		const int64_t now = clock_now_ms();
		pthread_mutex_lock(&lock);
		TAILQ_FOREACH(connection, &all, entry)
			if (connection->deadline <= now)
				cut(connection);
		pthread_mutex_unlock(&lock);
	}
}
