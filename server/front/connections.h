/* Bounds the connections and their time. Each has a thread, so a slow one holds up no other. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/queue.h>

/* Stands for all whose requests are passed on. */
#define TENANT_OF_REPLICAS INT32_MAX

struct connection {
	int socket;
	/* There was no room for it, so it only gets a 503. */
	bool is_turned_away;
	/* The rest is connections.c's own. */
	_Atomic int64_t deadline;
	int tenant;
	bool is_cut;
	TAILQ_ENTRY(connection) entry;
};

/* At the limit, the one that has gone longest without credentials makes room. */
struct connection *connection_add(int socket);
void connection_remove(struct connection *connection);

/* It is cut if the client keeps the server waiting for this long from now. 0 is for ever. */
void connection_allow(struct connection *connection, int64_t milliseconds);
/* False if that key has its share of the connections. -1 ends a request. */
bool connection_set_tenant(struct connection *connection, int tenant);

/* Cuts those whose time is up, until the broker ends. */
void connections_watch(void);
