/*
 * The child's side of a start. It never returns: it executes the program, or reports and exits.
 *
 * A process is born into its PID and time namespaces. So where there is something to join or to
 * map first, a first stage does that, clones the real process as its own sibling, and exits.
 */
#pragma once

#include "runtime/launch/channel.h"
#include "runtime/launch/gate.h"
#include "runtime/launch/launch.h"
#include "runtime/linux/namespaces.h"
#include "runtime/linux/network.h"
#include "runtime/linux/seccomp/filter.h"

enum tier_fd {
	/* Where its kernel reports a crash. */
	TIER_FD_LOG,
	/* The listening socket of runtime/tiers/orders.h. */
	TIER_FD_ORDERS,
	/* A copy of `saved_state` in struct launch_io. */
	TIER_FD_SAVED_STATE,
	/* Each tier says what it has in these. */
	TIER_FD_OWN,
	TIER_FDS = TIER_FD_OWN + 2
};

/* Filled in by the parent, and inherited through the clone. */
struct child {
	const struct launch *launch;
	const struct plan *plan;
	struct arena *arena;
	int channel;
	int proc;
	/* For process_clone(). */
	int cgroup;
	struct syscall_filter allowlist;
	struct syscall_filter config_filter;
	/* For an init. */
	struct namespace_set joined;
	struct gate gate;
	int state_dir;
	/* If so, there is no first stage to speak to, and it waits for its id mappings itself. */
	bool is_born_in_user_namespace;
	/* Whether the parent makes its network namespace, and it has yet to enter that. */
	bool awaits_network;
	/* What child_settle_descriptors() keeps for the tier, by enum tier_fd. Each may be -1. */
	int tier_fds[TIER_FDS];
	/* What the tier has opened for it, while the host's files were still in reach. */
	struct fd_list tier_files;
	/* From procfs_make_whole(), or -1. */
	int whole_proc;
	/* For `exec`: the init, the namespaces to join, and its root unless that is the
	 * namespace's. */
	const struct launch_target *target;
	uint64_t target_namespaces;
	int target_root;

	/* The child's own. */
	uint64_t new_namespaces;
	bool in_user_namespace;
	bool greeted;
	/* Unless NULL, the tier's last word in child_become_workload(). */
	int (*before_exec)(struct child *child, struct error *err);
};

_Noreturn void child_run(struct child *child, bool staged);

/* The rest is shared between the files of the child, and with the tiers. */

/* In either of the two. */
struct network_setup child_network_setup(const struct child *child);
/* Prepares a process that a container is about to see. */
int child_conceal(struct child *child, struct error *err);
/* Waits for the network namespace, if it awaits one, and enters it. */
int child_enter_network(struct child *child, struct error *err);
/* Waits for the parent to have made the cgroup, and enters it. Once is enough; more do nothing. */
int child_enter_cgroup(struct child *child, struct error *err);
/* Makes the process's terminal and hands it to the parent, or takes the caller's streams. */
int child_take_streams(struct child *child, int root, struct error *err);
/* Sends the parent a descriptor, and waits for its answer. */
int child_hand_over(struct child *child, enum message_type type, int fd, struct error *err);
/* Closes all of the host's, so that not even /proc/self/fd leads there, and makes the door. */
int child_settle_descriptors(struct child *child, struct error *err);
/* Each returns only if it fails. */
int child_set_up_init(struct child *child, struct error *err);
int child_set_up_exec(struct child *child, struct error *err);
/* From inside the container's root: drops every privilege, waits if it is an init, executes. */
int child_become_workload(struct child *child, struct error *err);
