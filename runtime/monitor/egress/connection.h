/* One connection through the relay: inspected on the way out, and spliced on the way back. */
#pragma once

#include "base/loop.h"
#include "runtime/monitor/egress/inspection.h"

struct connection {
	/* The caller fills these in. The server is -1 until the dialer has connected. */
	struct watch client, server;
	uint16_t port;
	char host[HOST_NAME_SIZE];
	bool dialing;
	/* Unless NULL, the interceptor moves the bytes, and keeps the flags below. */
	struct tunnel *tunnel;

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

struct interceptor {
	/* `files` has HOST and FILE. This reads them, and the next, confined, parses them. */
	int (*load)(const string_map *files, struct error *err);
	int (*prepare)(struct error *err);
	bool (*covers)(const struct connection *connection);
	/* For one that it covers, before anything is sent. It may set `tunnel`. */
	int (*take)(struct connection *connection, bool is_private);
	/* In place of connection_advance(), and ahead of connection_free(). */
	int (*advance)(struct connection *connection);
	void (*release)(struct connection *connection);
};

/* NULL without memory. */
struct connection *connection_new(const char *host, uint16_t port);

/* With `reset`, both ends see an error instead of an end of file. */
void connection_free(struct connection *connection, bool reset);

/* Closes a socket so that its peer sees an error. */
void close_with_reset(int *socket);

/* Whether the client's end of file has been passed on. A hang-up then means that it is gone. */
bool connection_awaits_only_server(const struct connection *connection);

/* Moves what it can, and watches for more. Returns 1, 0 at an orderly end, or a negative errno. */
int connection_advance(struct connection *connection);

/* Watches the two ends for these events, and returns as connection_advance() does. */
int connection_wait(struct connection *connection, short client, short server);

/* Whether the client has said something that may go out, or all that it has to say. */
bool connection_is_heard(const struct connection *connection);
