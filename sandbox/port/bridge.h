/*
 * Joins a TCP socket to a Unix one, in the event loop, without copying their bytes. The end of one
 * direction is passed on as a shutdown, and a reset as a reset. A Unix socket has no reset, so
 * there it is a close before both directions have ended. The process has to block SIGPIPE.
 */
#pragma once

#include <stddef.h>

#include "base/loop.h"

struct bridge_end {
	struct watch socket;
	/* What has been read from it, and is yet to be written to the other end. */
	int pipe[2];
	size_t piped;
	/* Whether nothing more goes from it to the other end. */
	bool is_over;
};

/* The caller fills in the members down to `context`. */
struct bridge {
	/* Called once, with both sockets closed. It may free the bridge. */
	void (*ended)(void *context);
	void *context;

	struct bridge_end ends[2];
	bool was_reset;
	struct timer last_words;
};

/* Takes the sockets. */
void bridge_start(struct bridge *bridge, int tcp, int stream);
/* Resets both ends, and calls nobody. */
void bridge_stop(struct bridge *bridge);

/* Says what a close of a TCP socket is to be, also the one at the death of its process. */
void socket_reset_on_close(int socket, bool resets);
