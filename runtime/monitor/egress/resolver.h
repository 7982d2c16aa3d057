/* Finds the addresses of an allowed name: in the hosts file, or else in DNS, through c-ares. */
#pragma once

#include <ares.h>

#include "base/buffer.h"
#include "base/loop.h"
#include "spec/egress_rules.h"

#define RESOLVER_MAX_SOCKETS 32
#define MAX_ADDRESSES 16

struct resolver {
	ares_channel channel;
	struct buffer hosts;
	/* Those without events are free. */
	struct resolver_socket {
		struct resolver *resolver;
		struct watch watch;
	} sockets[RESOLVER_MAX_SOCKETS];
	struct timer timer;
};

/* Starts as `{done, context}`. */
struct lookup {
	void (*done)(void *context);
	void *context;
	/* Why there is no address. */
	const char *failure;
	size_t count;
	struct ip_address addresses[MAX_ADDRESSES];
};

/* Reads both files now, and no file later. */
int resolver_open(struct resolver *resolver, int resolv_conf, int hosts, struct error *err);

/* Asks for exactly this name, in no search domain. It may be done before this returns. */
void resolver_start(struct resolver *resolver, const char *name, struct lookup *lookup);
