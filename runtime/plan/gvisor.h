/*
 * The gVisor tier's part of a plan. runcage makes the namespaces, the cgroup and the mounts as for
 * any container; runsc then runs inside those, with a config of its own for the guest.
 */
#pragma once

#include "runtime/plan/plan.h"

/* A tmpfs in the container's mount namespace, which holds all that runsc is given. */
#define GVISOR_STAGE "/run"
#define GVISOR_ROOT GVISOR_STAGE "/root"

struct gvisor_plan {
	const char *runsc;
	/* Complete but for its mounts, which have to be staged first. */
	struct oci_config guest;
	/* What to show the guest, in order. */
	ARRAY(struct mount_step) mounts;
	/* For runsc's own processes, which write to volumes for the guest. May be NULL. */
	struct oci_seccomp *host_filter;
};

/* Whether gVisor has a file system of its own for this mount. */
bool gvisor_provides(const struct mount_step *step);

/* A process of the plan, as runsc is to be given it. */
struct oci_process *gvisor_process(struct arena *arena, const struct plan *plan);

/* Refuses what the tier cannot give. Otherwise fills `plan->gvisor`, and fits the rest to it. */
int plan_gvisor(struct arena *arena, const struct plan_options *options, struct plan *plan,
		struct error *err);

int refuse_in_gvisor(struct error *err, const char *what);
