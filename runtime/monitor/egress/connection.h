/* One connection through the relay: inspected on the way out, and spliced on the way back. */
#pragma once

#include "runtime/monitor/egress/inspection.h"

struct connection {
	int client;
	/* -1 until the dialer has connected. */
	int server;
	uint16_t port;
	char host[HOST_NAME_SIZE];
	bool dialing;

	struct inspection inspection;
	/* Offsets into `outgoing`. */
	size_t received, passed, sent;
	bool client_ended, server_told;

	/* Holds what the client has not taken yet. It is -1 while there is nothing. */
	int pipe[2];
	size_t piped;
	bool server_ended;

	char outgoing[2 * HEAD_MAX_BYTES];
};

/* NULL without memory. */
struct connection *connection_new(int client, const char *host, uint16_t port);

/* With `reset`, both ends see an error instead of an end of file. */
void connection_free(struct connection *connection, bool reset);

/* Closes a socket so that its peer sees an error. */
void close_with_reset(int *socket);

/* Whether the client's end of file has been passed on. A hang-up then means that it is gone. */
bool connection_awaits_only_server(const struct connection *connection);

/* What to poll() each socket for. */
short connection_client_events(const struct connection *connection);
short connection_server_events(const struct connection *connection);

/* Moves what can be moved. Returns 1 while it lasts, 0 at its orderly end, or a negative errno. */
int connection_advance(struct connection *connection);

/* Whether the client has said something that may go out, or all that it has to say. */
bool connection_is_heard(const struct connection *connection);
