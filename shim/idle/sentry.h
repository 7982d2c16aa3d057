/*
 * The sentry: a process without privileges that sees a copy of the packets on the ports of a quiet
 * container. It hangs up on the shim as soon as it sees any use but a probe of the kubelet's.
 */
#pragma once

#include "base/error.h"
#include "base/loop.h"
#include "base/process.h"

#define MAX_PORTS 64
/* How much of a packet the sentry gets to see. */
#define TAP_BYTES 2048

/* Sorted, and padded with zeros. */
struct ports {
	uint16_t numbers[MAX_PORTS];
	size_t count;
};

struct sentry {
	/* A socket to it, or -1 while there is none. */
	struct watch link;
	int pidfd;
	struct ports ports;
};

/* The handler of `link` is set, and is called when it hangs up. */
int sentry_start(struct sentry *sentry, const struct process_identity *init,
		 const struct ports *ports, struct error *err);
void sentry_dismiss(struct sentry *sentry);

/* Whether it has seen this many connections wait, and only probes. May take over a second. */
bool sentry_saw_only_probes(const struct sentry *sentry, uint32_t queued);

/* Enters the network namespace of `init`, and returns a packet socket for those ports. */
int tap_open(const struct process_identity *init, const struct ports *ports, struct error *err);
