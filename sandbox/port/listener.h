/* The host's end of a forwarded port. */
#pragma once

#include <netinet/in.h>

#include "base/arena.h"
#include "base/error.h"

struct listener {
	union {
		struct sockaddr any;
		struct sockaddr_in v4;
		struct sockaddr_in6 v6;
	} address;
	/* In the session. */
	uint16_t port;
};

/* [ADDRESS:]HOST_PORT:PORT */
int listener_parse(struct arena *arena, const char *text, struct listener *listener,
		   struct error *err);

/* Returns a socket that does not block. A host port of 0 is replaced by the one that it got. */
int listener_open(struct arena *arena, struct listener *listener, struct error *err);

/* As in a URL: "127.0.0.1:8000" or "[::1]:8000". */
const char *listener_name(struct arena *arena, const struct listener *listener);
