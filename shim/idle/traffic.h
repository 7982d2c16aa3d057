/* Tells the kubelet's probes from other use of a container's ports, by the packets alone. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>
#include <stddef.h>

#define MAX_CALLERS 64

/* As it is in a packet, and padded with zeros. */
struct tcp_end {
	uint32_t address[4];
	uint32_t port;
};

/* A connection to which the container has yet to say anything. */
struct caller {
	int family;
	struct tcp_end peer, own;
	enum {
		CALLER_IS_SILENT,
		/* Without a word, as a TCP probe does. */
		CALLER_HAS_CLOSED,
		CALLER_SENT_A_PROBE,
	} state;
};

struct traffic {
	struct caller callers[MAX_CALLERS];
	size_t count;
};

/*
 * Takes the start of an IP packet to one of the ports, or from one if it `is_answer`. Returns false
 * if that is use of the container, the answer to a probe that has failed, the refusal of a
 * connection to any port, or not understood.
 */
bool traffic_note(struct traffic *traffic, const void *packet, size_t size, bool is_answer);
