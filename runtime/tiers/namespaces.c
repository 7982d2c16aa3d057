/* The tier in which the workload runs on the host's own kernel. */
#include "runtime/launch/child.h"
#include "runtime/linux/mount/rootfs.h"
#include "runtime/linux/seccomp/chmod_helper.h"
#include "runtime/tiers/tiers.h"

static int build_filters(struct child *child, struct error *err)
{
	const struct plan *plan = child->plan;
	struct allowlist_options options = {&plan->profile->allow_syscalls, plan->forbidden_modes,
					    child->launch->io->reports_denials ||
						    plan->reports_activity,
					    plan->reports_activity};

	if (plan->profile->hardened) {
		/* A process can have only one listener. */
		options.asks_chmod_helper =
			!options.reports_denials && chmod_helper_is_needed(plan);
		if (filter_from_allowlist(child->arena, &options, &child->allowlist, err) < 0)
			return err->code;
	}
	return child_build_filter(child, plan->config->os.seccomp, err);
}

static int start(struct child *child, struct rootfs *rootfs, struct error *err)
{
	return rootfs_enter(rootfs, err) ?: child_become_workload(child, err);
}

const struct tier namespaces_tier = {
	.name = "namespaces",
	.root = "",
	.build_filters = build_filters,
	.start = start,
	.enter = child_become_workload,
};
