/* Which addresses an allowed name may lead to. */
#pragma once

#include "spec/egress_rules.h"

/* By IANA's registries of special-purpose addresses. Pure. */
bool address_is_global(const struct ip_address *address);

/* Pure. */
bool address_is_allowed_private(const struct egress_rules *rules, const struct ip_address *address);

/* A socket for address_is_own(), which asks the network namespace that this was called in. */
int routes_open(void);

/* Whether a packet for it would stay on this host. Sends none. In doubt, it says yes. */
bool address_is_own(int routes, const struct ip_address *address);
