/* What a container's processes do, in the same terms however it was seen. */
#pragma once

#include "spec/egress_rules.h"

/* Of the arguments before the last, and of the last. */
#define MAX_ARGUMENT_BYTES 32768

struct execution {
	/* The last part of the program's path, which argv[0] need not be. */
	const char *name;
	/* Empty if they could not be read. */
	string_list arguments;
	bool truncated;
};

struct destination {
	struct ip_address address;
	uint16_t port;
	bool datagram;
};

struct activity_handler {
	void *context;
	void (*executed)(void *context, const struct execution *execution);
	void (*addressed)(void *context, const struct destination *destination);
	void (*denied)(void *context, const char *call);
};
