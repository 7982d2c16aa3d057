/* The host's ids that a sandbox of root's has for itself alone. */
#pragma once

#include "runtime/lifecycle/lifecycle.h"

/*
 * Gives the config of `create`, whose profile is settled, a user namespace in which `count` ids
 * from `first` are leased ones, and adds the lease.
 */
int sandbox_ids_lease(struct arena *arena, struct create_request *create, uint32_t first,
		      uint32_t count, struct error *err);

/* For a copy of a sandbox's config: leases other ids in place of those that it has, if any. */
int sandbox_ids_renew(struct arena *arena, struct create_request *create, struct error *err);
