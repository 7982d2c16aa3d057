/*
 * The gVisor tier. runcage makes the namespaces, the cgroup and the mounts as for any container;
 * runsc then runs inside those, with a config of its own for the guest.
 *
 * The init stays as the first process of its namespace, with runsc beneath it: it passes on
 * signals, ends as the guest does, and takes gVisor with it. It saves and restores the guest
 * with runsc's own checkpoint and restore.
 */
#pragma once

#include "base/loop.h"
#include "runtime/launch/child.h"
#include "runtime/tiers/gvisor/part.h"
#include "runtime/tiers/own_kernel.h"

/* A tmpfs in the container's mount namespace, which holds all that runsc is given. */
#define GVISOR_STAGE "/run"
#define GVISOR_ROOT GVISOR_STAGE "/root"
#define GVISOR_RUNSC GVISOR_STAGE "/runsc"
/* For an init with a door: a FIFO of gVisor's log, with each call that makes a task. */
#define GVISOR_TRACE GVISOR_STAGE "/trace"

/* A plan's `for_tier`. */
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

/* Whether the host reads and writes the guest's root meanwhile, as it does a sandbox's own. */
static inline bool gvisor_shares_root(const struct child *child)
{
	return child->launch->io->door && !child->plan->filesystem.readonly;
}

/* Before the clone: opens runsc and the crash log, which a user namespace may not reach. */
int gvisor_open_files(struct child *child, struct error *err);

/* Mounts the stage, with runsc, the finished `root`, its mounts and the guest's config. */
int gvisor_stage(struct child *child, int root, struct error *err);

struct gvisor_trace {
	struct watch log;
	struct watch readers;
	/* A file whose size is the count. */
	int tally;
	/* How much of the words of a refusal the log ends with so far. */
	size_t matched;
	off_t refusals;
};

/* In the init, whose loop then keeps the count. */
int gvisor_trace_open(struct gvisor_trace *trace, struct error *err);

/* For the tier's row. */
int gvisor_start(struct child *child, struct rootfs *rootfs, struct error *err);
int gvisor_enter(struct child *child, struct error *err);
uint64_t gvisor_count_refused_tasks(pid_t init);
bool gvisor_explain_end(int state_dir, char *message, size_t size);
