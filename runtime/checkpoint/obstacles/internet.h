/* TCP and UDP sockets, which can be judged only all together. */
#pragma once

#include <netinet/in.h>

#include "runtime/checkpoint/obstacles/obstacles.h"

/* An IPv4 address is in its IPv6 form. */
struct endpoint {
	struct in6_addr address;
	uint32_t port;
};

struct tcp_connection {
	struct endpoint own, peer;
	bool has_unsent;
	/* Whether the peer has closed, and not all that it sent has been read. */
	bool has_last_words;
};

struct internet_sockets {
	ARRAY(struct tcp_connection) connections;
	/* Of the listeners that lack SO_REUSEADDR. */
	ARRAY(uint32_t) exclusive_ports;
	bool has_udp;
};

/* The value of an option that is an int, or -1. */
int socket_option(int socket, int level, int name);

void internet_note(struct arena *arena, struct internet_sockets *sockets, int socket);
int internet_check(struct subject *subject, const struct internet_sockets *sockets,
		   struct error *err);
