/*
 * The host's ids that a sandbox of root's has for itself alone. A lease is a link in /run, named
 * for the first id. It says who made it and in which state root, for sandbox_ids_reclaim().
 */
#pragma once

#include "runtime/lifecycle/lifecycle.h"

/* All leased ids lie between these. See docs/threat-model.md for who else uses which. */
#define LEASED_IDS_FIRST 0x705b0000U
#define LEASED_IDS_END 0x7ffe0000U

/*
 * Gives the config of `create`, whose profile is settled, a user namespace in which `count` ids
 * from `first` are leased ones, and adds the lease. Where the host makes that impossible, a
 * single id stays the host's id of that number, and a range is refused.
 */
int sandbox_ids_lease(struct arena *arena, struct create_request *create, uint32_t first,
		      uint32_t count, struct error *err);

/* For a copy of a sandbox's config: leases other ids in place of those that it has, if any. */
int sandbox_ids_renew(struct arena *arena, struct create_request *create, struct error *err);

/* Takes back the leases that no record lists and whose maker has died. It reads every record. */
void sandbox_ids_reclaim(void);

/* Maps `id` to `host_id`, and each other id to itself, but for those that can be leased. */
oci_id_map sandbox_ids_all_but(struct arena *arena, uint32_t id, uint32_t host_id);
