/* Who a request is for, by its Host. A name that is not ours is a web page's way in. Pure. */
#pragma once

#include "server/order.h"

struct addressee {
	/* Empty, and 0, unless the name is PORT-ID.DOMAIN. */
	char sandbox[ID_LENGTH + 1];
	uint16_t port;
	/* Whether the client has an address for the server, and no name. */
	bool is_address;
	/* Where the server's own name starts in the field, and its ":PORT" or its end. */
	size_t domain_at, port_at;
};

/* False unless it is an address, localhost or one of `domains`, or a sandbox beneath one. */
bool host_parse(const char *field, const string_list *domains, struct addressee *addressee);

/* The replica that an id names, or -1 if it is no id. */
int replica_of(const char *id);
