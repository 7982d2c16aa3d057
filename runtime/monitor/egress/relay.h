/* The process in the container's network: it answers DNS, accepts connections and carries them. */
#pragma once

#include "spec/egress_rules.h"

/* Returns once the monitor has shut its socket, and what the clients sent has gone out. */
int relay_run(const struct egress_rules *rules, const string_list *looked_up, int monitor,
	      int dialer, struct error *err);
