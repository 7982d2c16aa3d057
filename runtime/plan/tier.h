/* A tier is what a workload runs on, inside its namespaces. runtime/tiers/ has a table of them. */
#pragma once

#include "runtime/plan/plan.h"

struct child;
struct rootfs;

enum tier_feature {
	TIER_TASK_LIMIT_UPDATE = 1 << 0,
	TIER_MEMORY_UPDATE = 1 << 1,
};

struct tier {
	/* As in a profile's `isolation`. */
	const char *name;
	/* Bits of enum tier_feature. */
	unsigned lacks;
	/* Where the host sees the container's root, beneath /proc/INIT/root. */
	const char *root;
	/* Whether the cgroup's processes are a kernel's, which runs the workload's inside it. */
	bool has_own_kernel;
	/* Whether it makes a file on a volume as root, and then gives it to its owner. */
	bool writes_as_root;
	/* Whether its packets reach the relay over a link, which carries no loopback address. */
	bool links_to_relay;
	/* Whether the saved state of its kernel is a folder of files, which that makes itself. */
	bool state_is_folder;
	/* Whether its kernel's state has the kinds of the standard streams in it. */
	bool knows_its_streams;
	/* Whether its kernel may go on showing a file that the host has replaced, or hold back a
	 * write. */
	bool caches_files;
	/* The thousandths of a processor that its kernel may use with nothing to do. */
	unsigned idle_share;

	/* The program that it needs, or NULL. `doctor` tries such a tier, and reports with the
	 * other two. */
	const char *program;
	const char *title, *advice;

	/* Refuses a container that it cannot run, or fits the plan to itself. May be NULL. */
	int (*plan)(struct arena *arena, const struct plan_options *options, struct plan *plan,
		    struct error *err);
	/* Before the clone: builds the seccomp filters that the child is to install. */
	int (*build_filters)(struct child *child, struct error *err);
	/* The last steps of an init and of an `exec`. Each returns only if it fails. */
	int (*start)(struct child *child, struct rootfs *rootfs, struct error *err);
	int (*enter)(struct child *child, struct error *err);
	/*
	 * How often the workload has been refused a new task so far, or 0 once the init has ended.
	 * Only for an init with a door. NULL where the cgroup counts that.
	 */
	uint64_t (*count_refused_tasks)(pid_t init);
	/* The same for the processes that its kernel has killed for lack of memory. */
	uint64_t (*count_oom_kills)(pid_t init);
	/*
	 * For an audit, where the host's kernel cannot see the workload: the whole life of a worker
	 * that sends the monitor what runtime/tiers/activity.h describes. Otherwise NULL.
	 */
	int (*report_activity)(int state_dir, int monitor, struct error *err);
	/* Whether its kernel has crashed, by what it left in the container's folder. May be NULL.
	 */
	bool (*explain_end)(int state_dir, char *message, size_t size);
};
