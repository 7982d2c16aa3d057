/* A plan: an effective config turned into the kernel's numbers. Making one touches nothing. */
#pragma once

#include <sched.h>
#include <sys/resource.h>
#include <sys/types.h>

#include "spec/profile.h"

struct capability_sets {
	uint64_t bounding;
	uint64_t effective;
	uint64_t inheritable;
	uint64_t permitted;
	uint64_t ambient;
};

struct rlimit_step {
	const char *name;
	int resource;
	struct rlimit limit;
};

struct process_plan {
	const struct oci_process *oci;
	/* With each name once. */
	string_list environment;
	struct capability_sets capabilities;
	ARRAY(struct rlimit_step) rlimits;
	/* Each holds only if the process has the matching field. */
	int scheduler_policy;
	int scheduler_flags;
	int io_priority;
	cpu_set_t initial_cpus;
	cpu_set_t final_cpus;
};

/* MOUNT_ATTR_ bits, for mount_setattr(). */
struct mount_attributes {
	uint64_t set;
	uint64_t clear;
};

enum mount_kind {
	MOUNT_FILE_SYSTEM,
	MOUNT_BIND,
	MOUNT_CGROUP,
	MOUNT_SCRATCH,
	MOUNT_REMOUNT
};

struct mount_step {
	enum mount_kind kind;
	/* Clean and absolute. */
	const char *destination;
	const char *type;
	const char *source;
	/* For the file system itself: "mode=755", "sync". */
	string_list parameters;
	struct mount_attributes attributes;
	struct mount_attributes recursive_attributes;
	/* MS_PRIVATE and the like, perhaps with MS_REC, in the order asked. */
	ARRAY(unsigned long) propagation;
	/* False if options such as atime only take back a flag that the kernel may have locked. */
	bool chooses_times;
	bool recursive;
	bool copy_up;
	bool idmapped;
	bool idmapped_recursively;
	/* When these are empty, an idmapped mount takes the container's user namespace. */
	const oci_id_map *uid_mappings;
	const oci_id_map *gid_mappings;
};

struct device_step {
	const char *path;
	/* With the file type. */
	mode_t mode;
	dev_t number;
	uid_t uid;
	gid_t gid;
};

struct filesystem_plan {
	const char *root;
	/* Unless NULL, the file system that is mounted there: see OWN_ROOT_SOURCE. */
	const struct mount_step *root_mount;
	bool readonly;
	/* MS_SHARED and the like, or 0. */
	unsigned long propagation;
	bool no_pivot;
	/* False when the container shares the caller's mount namespace. */
	bool has_namespace;
	bool has_cgroup_namespace;
	bool makes_ipc_namespace;
	const char *label;
	/*
	 * The profile judged the root and the bind sources, so a link in one is a swap. The mounts
	 * that the root file system already holds are restricted with it.
	 */
	bool hardened;
	/* Whether the profile has `userNamespace`, so that the parent helps: see linux/foreign.h.
	 */
	bool needs_user_namespace;
	/* False when the config binds its own /dev. */
	bool fills_dev;
	ARRAY(struct mount_step) mounts;
	ARRAY(struct device_step) devices;
};

#define MAX_MEMORY_NODES 1024

/* In a dry run, runcage's process has this name until it becomes the workload. */
#define SET_UP_NAME "runcage-set-up"

struct plan {
	const struct oci_config *config;
	const struct profile *profile;
	const struct tier *tier;
	/* CLONE_NEW flags of the namespaces to make. The config lists those to join. */
	uint64_t new_namespaces;
	/* Whether a network namespace is joined only if runcage made it for loopback alone. */
	bool loopback_only;
	bool rootless;
	/* Whether the allowlist has a listener for an audit, as it must without root. */
	bool reports_activity;
	/* The session keyring to join, or NULL to keep the caller's. */
	const char *keyring;
	struct filesystem_plan filesystem;
	/* The config's, with the rules for the standard devices. */
	struct oci_resources resources;
	/* Its `oci` is NULL for a config with no process, which can be created but not started. */
	struct process_plan process;
	/* S_ISUID and S_ISGID, where the process could leave such a file as the host's root. */
	unsigned forbidden_modes;
	int personality;
	/* What the tier has planned for itself. NULL for an `exec`. */
	void *for_tier;
	int memory_policy;
	unsigned long memory_nodes[MAX_MEMORY_NODES / (8 * sizeof(long))];
};

struct plan_options {
	const char *id;
	bool rootless;
	bool no_pivot;
	bool no_new_keyring;
	/* Every capability that the caller could hand on. */
	uint64_t grantable_capabilities;
	/* The profile's; NULL for a plan that is never launched. */
	const struct tier *tier;
	/* NULL if it was not found. */
	const char *tier_program;
};

uint64_t namespace_flag(enum oci_namespace_type type);

/* CLONE_NEWUSER if it has a user namespace, whether new or joined; otherwise 0. */
static inline int plan_user_flag(const struct plan *plan)
{
	return config_namespace(plan->config, NAMESPACE_USER) ? CLONE_NEWUSER : 0;
}

/* All ids that runcage leases lie between these. See docs/threat-model.md for who else uses which.
 */
#define LEASED_IDS_FIRST 0x705b0000U
#define LEASED_IDS_END 0x7ffe0000U
/* How many a container gets that has more than one. */
#define LEASED_RANGE 65536

/* Whether it is one range of those, from the container's id 0 on. */
bool plan_map_is_leased(const oci_id_map *map);

/* For the refusals of a profile with `userNamespace`. */
#define USER_NAMESPACE_WAY_OUT \
	"have the engine make the user namespace: --userns=auto with Podman, hostUsers: false in a pod, userns-remap with Docker"

/* What the host calls an id of the container, or -1. No map at all changes nothing. */
int64_t plan_host_id(const oci_id_map *map, uint32_t id);

int plan_container(struct arena *arena, const struct oci_config *config,
		   const struct profile *profile, const struct plan_options *options,
		   struct plan *plan, struct error *err);

/* Only the parts that `exec` needs, for `process` instead of the config's own. */
int plan_exec(struct arena *arena, const struct oci_config *config, const struct profile *profile,
	      const struct oci_process *process, const struct plan_options *options,
	      struct plan *plan, struct error *err);

/* The parts of those, each made in the file of its name. */
int plan_process(struct arena *arena, const struct oci_process *process,
		 const struct plan_options *options, struct process_plan *plan, struct error *err);
int plan_mount(struct arena *arena, const struct oci_mount *mount, struct mount_step *step,
	       struct error *err);
/* Fills in the device nodes, and the cgroup's rules for them. */
void plan_devices(struct arena *arena, struct plan *plan);
