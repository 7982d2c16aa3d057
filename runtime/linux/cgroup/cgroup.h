/*
 * A container's cgroup, on v1, hybrid or v2, made directly or through systemd.
 *
 * A start calls cgroup_locate(), records the result, calls cgroup_create_for_clone(), clones, and
 * calls cgroup_create() while the child makes its namespaces. The child then calls cgroup_enter().
 * No step writes to cgroup.procs if it can be helped: that sleeps for a grace period of RCU.
 */
#pragma once

#include <sys/types.h>

#include "base/socket.h"
#include "spec/config.h"

enum cgroup_layout {
	CGROUP_LEGACY,
	CGROUP_HYBRID,
	CGROUP_UNIFIED
};

struct cgroup_directory {
	/* As in /proc/self/cgroup: "cpu,cpuacct", "name=systemd", or "" for v2. */
	const char *controllers;
	/* Where the hierarchy is mounted, and the container's directory in it. Both absolute. */
	const char *mount;
	const char *path;
};

/* Stored in the container's record. No directory at all means that the caller can have none. */
struct cgroup {
	enum cgroup_layout layout;
	ARRAY(struct cgroup_directory) directories;
	/* The systemd scope, or NULL. */
	const char *unit;
	/* The scope's slice, and the socket of the manager that it belongs to. */
	const char *slice;
	const char *manager;
	/* Unless NULL, tells this container's cgroup from a later one's at the same path. */
	const char *mark;
	/* Unless NULL, the folder above the v2 directory, which is this container's too. */
	const char *anchor;
	bool rootless;
};

extern const struct schema cgroup_schema;

/* The directory in the v1 hierarchy of `controller`, or else the v2 one. NULL if neither exists. */
const struct cgroup_directory *cgroup_find(const struct cgroup *cgroup, const char *controller);
/* The v2 directory, or NULL. */
const struct cgroup_directory *cgroup_find_v2(const struct cgroup *cgroup);
/* The directory that bears the mark and stands for the others; NULL if there is none at all. */
const struct cgroup_directory *cgroup_main_directory(const struct cgroup *cgroup);

static inline bool cgroup_is_v2(const struct cgroup_directory *directory)
{
	return !directory->controllers || !directory->controllers[0];
}

struct cgroup_request {
	/* linux.cgroupsPath, or NULL. */
	const char *path;
	/* Unique on the host; used when there is no path. */
	const char *name;
	bool systemd;
	bool rootless;
	/* Whether a rootless caller with no path may turn to their systemd manager for limits. */
	bool wants_limits;
};

/* Decides where the cgroup goes, and changes nothing. */
int cgroup_locate(struct arena *arena, const struct cgroup_request *request, struct cgroup *cgroup,
		  struct error *err);

/* Refuses a cgroup that has processes or is frozen: all that is in it will be killed one day. */
int cgroup_check_unused(const struct cgroup *cgroup, struct error *err);

/* The tightest limits above the cgroup; zero is none. */
void cgroup_parent_limits(const struct cgroup *cgroup, uint64_t *millicpus, uint64_t *memory);

/* Makes the v2 directory. `*clone_fd` is for process_clone(), and -1 when there is none. */
int cgroup_create_for_clone(const struct cgroup *cgroup, int *clone_fd, struct error *err);

struct cgroup_setup {
	/* The device rules in `resources` are complete: the planner has added the standard ones. */
	const struct oci_resources *resources;
	/* For org.systemd.property.*. */
	const string_map *annotations;
	/* The process that will enter. A systemd scope cannot start without it. */
	pid_t pid;
	/* Lets it bind ports below 1024 in a network namespace that is not ours to change. */
	bool allow_low_ports;
	/* Unless it is -1, the host's uid that gets the v2 cgroup delegated. */
	uid_t owner;
};

/*
 * Makes the rest and applies the limits. `tasks` gets the descriptors for cgroup_enter(). A limit
 * that a rootless caller cannot have is added to `unenforced` by name: "memory", "cpus", "pids"...
 * The cgroup may exist already, as that of a hibernated container does.
 */
int cgroup_create(struct arena *arena, const struct cgroup *cgroup,
		  const struct cgroup_setup *setup, struct fd_list *tasks, string_list *unenforced,
		  struct error *err);

/* Moves the calling thread. Safe in a child of process_clone(). */
int cgroup_enter(const struct fd_list *tasks, struct error *err);

/*
 * For `exec`. `subgroups` holds "PATH" or "CONTROLLERS:PATH" entries of --cgroup. On v2 it follows
 * an init that has moved itself further down.
 */
int cgroup_open_for_exec(const struct cgroup *cgroup, const string_list *subgroups, pid_t init,
			 int *clone_fd, struct fd_list *tasks, struct error *err);

/*
 * Take a process with one thread out of its caller's cgroups, as far as it may go, and make none:
 * it is cloned into the v2 cgroup that the first opens, unless that fails, and calls the second.
 */
int cgroup_open_outside(const struct cgroup *cgroup);
void cgroup_move_outside(const struct cgroup *cgroup);

/* Applies what is set in `resources`, except for the device rules, which never change. */
int cgroup_update(const struct cgroup *cgroup, const struct oci_resources *resources,
		  struct error *err);

int cgroup_freeze(const struct cgroup *cgroup, bool frozen, struct error *err);
bool cgroup_is_frozen(const struct cgroup *cgroup);

/*
 * ptrace cannot stop what the v1 freezer holds, and blocks on a stopped process in it. So a tracer
 * takes the v2 freezer, which a hybrid host has too. The two calls above know of both.
 */
const struct cgroup_directory *cgroup_tracers_freezer(const struct cgroup *cgroup);
int cgroup_freeze_for_tracer(const struct cgroup *cgroup, struct error *err);

typedef ARRAY(pid_t) pid_list;

/* These two cover the cgroups beneath it too. SIGKILL also ends what is frozen, or forks. */
int cgroup_processes(struct arena *arena, const struct cgroup *cgroup, pid_list *pids,
		     struct error *err);
int cgroup_signal(const struct cgroup *cgroup, int signal, struct error *err);

/* How often the kernel has killed in it for memory; 0 when that cannot be seen. */
uint64_t cgroup_oom_kills(const struct cgroup *cgroup);

/* Kills what is in it and removes it. Fine on one that is half made, or gone. */
int cgroup_destroy(const struct cgroup *cgroup, struct error *err);
