/*
 * runcage-port, a worker for one forwarded connection. It reaches the session, gives up every
 * privilege, and only then reads from either end. So a slow connection holds up no other.
 */
#pragma once

#include "base/worker.h"
#include "sandbox/port/port.h"

/* `client` stays the caller's, to close. */
int carrier_start(const struct port_target *target, uint16_t port, int client,
		  struct worker *carrier, struct error *err);

/*
 * For when its socket is readable. Gives a warning, or an empty message once it has reached the
 * init. Returns false at its end.
 */
bool carrier_hear(const struct worker *carrier, struct error *said);
