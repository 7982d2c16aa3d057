/* The allowed ports of `localhost`, a name that clients take for 127.0.0.1 without asking DNS. */
#pragma once

#include "runtime/monitor/egress/names.h"

/* Adds a listener on 127.0.0.1 for each of them. */
int localhost_open(struct names *names, struct error *err);

/* Call before a query is answered: no look-up would bring back such a listener if it made way. */
void localhost_keep_open(struct names *names);
