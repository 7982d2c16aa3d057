/* The relay's DNS server, and the local address that it opens for each allowed name. */
#pragma once

#include "base/loop.h"
#include "runtime/monitor/egress/dns_message.h"
#include "runtime/monitor/egress/egress.h"

struct listener {
	struct watch socket;
	uint32_t address;
	uint16_t port;
	/* Whether a client has been seen to wait for the server here. */
	bool server_speaks_first;
	int64_t last_used;
	char host[HOST_NAME_SIZE];
};

struct names {
	const struct egress_rules *rules;
	bool is_linked;
	/* Gets the listener at which a client waits. */
	void (*accept)(void *listener);
	struct watch resolver;
	uint32_t block;
	/* A resolver asks for each type of address, and that is one refusal. */
	struct dns_question last_refused;
	size_t count;
	struct listener listeners[EGRESS_MAX_LISTENERS];
};

/* Takes a free block of addresses, and opens the resolver, localhost and the names looked up. */
int names_open(struct names *names, const string_list *looked_up, struct error *err);

/* Answers one query, if there is one. The listeners may change. */
bool names_answer(struct names *names);
