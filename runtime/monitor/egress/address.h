/* Which addresses an allowed name may lead to. */
#pragma once

#include "spec/egress_rules.h"

/* By IANA's registries of special-purpose addresses. Pure. */
bool address_is_global(const struct ip_address *address);

/* Pure. */
bool address_is_allowed_private(const struct egress_rules *rules, const struct ip_address *address);

/* Whether a packet for it would stay in the network of that netlink socket. In doubt, yes. */
bool address_is_own(int routes, const struct ip_address *address);
