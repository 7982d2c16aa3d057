/* The parts of `update` beside container_update(). */
#pragma once

#include "runtime/state/container.h"

/* Pure. Fills in what `update` leaves out of the values that the kernel takes only together. */
void resources_complete(struct oci_resources *update, const struct oci_resources *present);

/* Pure. Puts what is set in `update` into `present`, except for the device rules. */
void resources_merge(struct arena *arena, struct oci_resources *present,
		     const struct oci_resources *update);

/* Needs the exclusive lock. Either schema may be NULL. */
int container_update_intel_rdt(struct container *container, const char *l3_cache_schema,
			       const char *mem_bw_schema, struct error *err);
