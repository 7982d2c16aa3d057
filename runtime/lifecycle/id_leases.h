/*
 * The host's ids that a container has for itself. A lease is a link in /run, named for the first
 * id. It says who made it and in which state root, for id_leases_reclaim().
 */
#pragma once

#include "runtime/lifecycle/lifecycle.h"

#define ID_LEASES "/run/runcage-ids"

struct leased_ids {
	uint32_t first;
	/* One more, which nothing runs as: see `namespace_owner` of struct create_request. */
	uint32_t owner;
};

/* `count` is 1 or LEASED_RANGE. Adds the lease to those of `create`. */
int id_lease_take(struct arena *arena, struct create_request *create, uint32_t count,
		  struct leased_ids *leased, struct error *err);

/* The same for a range that another container has. Nobody else gets it until both are gone. */
int id_lease_share(struct arena *arena, struct create_request *create, uint32_t first,
		   struct error *err);

/* Takes back the leases that no record lists and whose maker has died. It reads every record. */
void id_leases_reclaim(void);
