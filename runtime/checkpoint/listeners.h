/*
 * A container that dozes keeps its listening TCP sockets: the keeper holds them, and a resume hands
 * the very same ones back. Meanwhile the kernel completes each connection, and queues it there.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct listener {
	uint16_t port;
	/* The connections that wait to be accepted, and how many may. */
	uint32_t queued, backlog;
};

/* Whether `socket` is a listener that a keeper can hold. If so, describes it. */
bool listener_describe(int socket, struct listener *listener);
