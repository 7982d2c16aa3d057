/* The process outside: it judges each of the relay's requests, resolves, connects and reports. */
#pragma once

#include "runtime/monitor/egress/resolver.h"

struct dialer {
	const struct egress_rules *rules;
	int monitor;
	int relay;
	/* Of the host's network and of the one dialled from, for address_is_own(). */
	int routes[2];
	struct resolver resolver;
	bool is_done;
};

/* Returns once the relay has ended. */
void dialer_run(struct dialer *dialer);
