/* Finds the addresses of an allowed name: in the hosts file, or else in DNS, through c-ares. */
#pragma once

#include <ares.h>
#include <poll.h>

#include "base/buffer.h"
#include "spec/egress_rules.h"

#define RESOLVER_MAX_SOCKETS 32
#define MAX_ADDRESSES 16

struct resolver {
	ares_channel channel;
	struct buffer hosts;
	/* To poll. Unused ones are -1. */
	struct pollfd sockets[RESOLVER_MAX_SOCKETS];
};

struct lookup {
	bool done;
	/* Why there is no address. */
	const char *failure;
	size_t count;
	struct ip_address addresses[MAX_ADDRESSES];
};

/* Reads both files now, and no file later. */
int resolver_open(struct resolver *resolver, int resolv_conf, int hosts, struct error *err);

/* Asks for exactly this name, in no search domain. `lookup` has to last until it is done. */
void resolver_start(struct resolver *resolver, const char *name, struct lookup *lookup);

int64_t resolver_deadline(const struct resolver *resolver);

/* `polled` is a copy of `sockets` that has been through poll(). */
void resolver_advance(struct resolver *resolver, const struct pollfd *polled);
