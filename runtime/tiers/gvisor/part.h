/* What adds one ability to a plain run of runsc. */
#pragma once

#include "runtime/launch/child.h"

struct gvisor_plan;

/* Its steps, in their order. Each may be NULL. */
struct gvisor_part {
	/* Refuses what it cannot do, or fits the plan to itself. Pure. */
	int (*plan)(struct arena *arena, struct plan *plan, struct gvisor_plan *gvisor,
		    struct error *err);
	/* In the parent, before the clone. */
	int (*open)(struct child *child, struct error *err);
	/* In the init, before the guest's config is written to the stage. */
	int (*stage)(struct child *child, int stage, struct oci_config *guest, struct error *err);
	/* In the init, each time before it starts runsc: adds to runsc's global flags. */
	int (*prepare)(struct child *child, struct buffer *flags, struct error *err);
	/* In the init, before each checkpoint: refuses one that would lose something. */
	int (*check_save)(struct child *child, struct error *err);
};

/* Of the child's `tier_fds`. */
#define GVISOR_FD_NETWORK TIER_FD_OWN
#define GVISOR_FD_AUDIT (TIER_FD_OWN + 1)

extern const struct gvisor_part gvisor_network, gvisor_audit;

/* Takes one step of each part, until one fails. */
#define gvisor_parts_take(step, ...)                                                   \
	({                                                                             \
		const struct gvisor_part *parts_[] = {&gvisor_network, &gvisor_audit}; \
		int taken_ = 0;                                                        \
		for_each_in_array(part_, parts_)                                       \
			if (taken_ == 0 && (*part_)->step)                             \
				taken_ = (*part_)->step(__VA_ARGS__);                  \
		taken_;                                                                \
	})
