/* The user namespace of a sandbox of root's, whose ids on the host are leased. */
#pragma once

#include "runtime/lifecycle/id_leases.h"

/*
 * Gives the config of `create`, whose profile is settled, a user namespace in which `count` ids
 * from `first` are leased ones, and adds the lease. Where the host makes that impossible, a
 * single id stays the host's id of that number, and a range is refused.
 */
int sandbox_ids_lease(struct arena *arena, struct create_request *create, uint32_t first,
		      uint32_t count, struct error *err);

/* For a copy of a sandbox's config: leases other ids in place of those that it has, if any. */
int sandbox_ids_renew(struct arena *arena, struct create_request *create, struct error *err);

/* Maps `id` to `host_id`, and each other id to itself, but for those that can be leased. */
oci_id_map sandbox_ids_all_but(struct arena *arena, uint32_t id, uint32_t host_id);
