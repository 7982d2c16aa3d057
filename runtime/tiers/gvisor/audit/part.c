/* The audit log of a guest. */
#include "runtime/tiers/gvisor/gvisor.h"

static int plan_audit(struct arena *arena, struct plan *plan, struct gvisor_plan *gvisor,
		      struct error *err)
{
	(void)arena;
	(void)gvisor;
	return plan->profile->audit ? tier_refuse(plan->tier, "audit", err) : 0;
}

const struct gvisor_part gvisor_audit = {.plan = plan_audit};
