/* Takes from the relay and the dialer all that they do not need. */
#pragma once

#include "base/error.h"

enum egress_role {
	ROLE_RELAY = 1 << 0,
	ROLE_DIALER = 1 << 1,
};

/* Leaves no capability, no root, and only the role's system calls: no file can be opened. */
int egress_confine(enum egress_role role, struct error *err);
