/* Carries out a plan: the parent's side of starting a container's init, or a process beside it. */
#pragma once

#include "base/cleanup.h"
#include "runtime/linux/cgroup/cgroup.h"
#include "runtime/plan/plan.h"

#define DOOR_SERVING_FD 3
#define DOOR_KNOCKING_FD 4

/* What a process gets from its caller. */
struct launch_io {
	/* Its standard streams, unless it has a terminal. */
	int streams[3];
	/* How many of the caller's descriptors, from 3 on, it keeps. */
	int kept_fds;
	/* How many of those it is told about in LISTEN_FDS. */
	int listen_fds;
	const char *listen_names;
	/* The size of its terminal, where the process sets none. */
	struct oci_console_size terminal_size;
	/* Whether its terminal leaves out the carriage returns, for output that is not one. */
	bool plain_newlines;
	/* Whether it is killed when its parent ends. */
	bool dies_with_parent;
	/*
	 * Whether an init gets a door: a pair of SOCK_SEQPACKET sockets, through which it is sent
	 * streams. Both ends stay in the init, so CRIU can dump it. Not together with `kept_fds`.
	 */
	bool door;
	/* Whether a call that the allowlist denies waits for the caller's answer, on `denials`. */
	bool reports_denials;
	/* If set, the saved state from which the tier's own kernel starts, in place of a boot. */
	OPTIONAL(int) saved_state;
};

/* The caller's descriptor that the process gets as `number`, or -1 if that is past the last. */
static inline int launch_io_descriptor(const struct launch_io *io, int number)
{
	if (number < 3)
		return io->streams[number] >= 0 ? io->streams[number] : number;
	return number < 3 + io->kept_fds ? number : -1;
}

struct launched_process {
	pid_t pid;
	int pidfd;
	/* The master side of its terminal, or -1. */
	int terminal;
	/* The allowlist's listener, or -1. */
	int denials;
	/* The knocking end of its door, or -1. */
	int door;
};

// clang-format off
#define NO_PROCESS {.pidfd = -1, .terminal = -1, .denials = -1, .door = -1}
// clang-format on

static inline void launched_process_close(struct launched_process *process)
{
	close_fd(&process->pidfd);
	close_fd(&process->terminal);
	close_fd(&process->denials);
	close_fd(&process->door);
}
#define auto_process __attribute__((cleanup(launched_process_close)))

/* Where a launch hands over to its caller. Each may be NULL. */
struct launch_callbacks {
	void *context;
	/* The process exists, and is still setting itself up. */
	int (*cloned)(void *context, pid_t pid, struct error *err);
	/* The init's mounts are made, and it has not changed its root yet. */
	int (*before_pivot)(void *context, struct error *err);
	/* The config's filter has a listener. The descriptor is only lent. */
	int (*listener)(void *context, pid_t pid, int listener, struct error *err);
	/* The same for the listener of chmod_helper.h. */
	int (*chmod_listener)(void *context, pid_t pid, int listener, struct error *err);
	/* The OCI state for hooks that run in the container. Called in the child. */
	struct json *(*state)(void *context, pid_t pid, bool created);
};

struct launch {
	struct arena *arena;
	const struct plan *plan;
	const struct cgroup *cgroup;
	const struct launch_io *io;
	const char *filter_cache;
	struct launch_callbacks callbacks;
	/* Unless 0, the user that owns a new user namespace in place of the caller. */
	uid_t namespace_owner;
	/* Whether nobody at all can write to the caller's binary, which the child then keeps. */
	bool has_sealed_binary;
};

/* Returns once the init waits at the gate (see gate.h) that it makes in `state_dir`. */
int launch_init(const struct launch *launch, int state_dir, struct launched_process *init,
		string_list *unenforced, struct error *err);

/* What the plan asks of the cgroup that `pid` is to enter. */
struct cgroup_setup launch_cgroup_setup(const struct plan *plan, pid_t pid);

struct launch_target {
	pid_t pid;
	int pidfd;
	const string_list *subgroups;
};

/* Starts the plan's process in the namespaces of the init `target`. */
int launch_exec(const struct launch *launch, const struct launch_target *target,
		struct launched_process *process, struct error *err);
