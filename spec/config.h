/*
 * config.json as C types: all of the OCI runtime specification 1.3 for Linux. An absent string or
 * object is NULL. Names such as CAP_CHOWN stay text here; the planner turns them into numbers.
 */
#pragma once

#include "base/text.h"
#include "spec/resources.h"

#define OCI_VERSION "1.3.0"

/*
 * Every tmpfs mount with this source is a folder of one shared tmpfs, so that one size bounds them
 * together. It takes the options size= (the first one counts), mode=, uid=, gid= and tmpcopyup.
 */
#define SCRATCH_SOURCE "runcage-scratch"

/* A first mount on / with this source is the root. Only its own user namespace may mount some. */
#define OWN_ROOT_SOURCE "runcage-root"

#define USUAL_MASKED_PATHS                                                                     \
	"/proc/acpi /proc/asound /proc/interrupts /proc/kcore /proc/keys /proc/latency_stats " \
	"/proc/sched_debug /proc/scsi /proc/timer_list /proc/timer_stats "                     \
	"/sys/devices/virtual/powercap /sys/firmware"
#define USUAL_READONLY_PATHS \
	"/proc/bus /proc/dynamic_debug /proc/fs /proc/irq /proc/sys /proc/sysrq-trigger"

struct oci_user {
	uint32_t uid;
	uint32_t gid;
	optional_u32 umask;
	ARRAY(uint32_t) additional_gids;
	/* For Windows, and refused. */
	const char *username;
};

struct oci_capabilities {
	string_list bounding;
	string_list effective;
	string_list inheritable;
	string_list permitted;
	string_list ambient;
};

struct oci_rlimit {
	const char *type;
	uint64_t soft;
	uint64_t hard;
};

struct oci_console_size {
	uint16_t height;
	uint16_t width;
};

struct oci_scheduler {
	const char *policy;
	int nice;
	int priority;
	string_list flags;
	uint64_t runtime;
	uint64_t deadline;
	uint64_t period;
};

struct oci_io_priority {
	const char *class;
	int priority;
};

struct oci_cpu_affinity {
	const char *initial;
	const char *final;
};

struct oci_process {
	bool terminal;
	struct oci_console_size *console_size;
	struct oci_user user;
	string_list args;
	/* For Windows, and refused. */
	const char *command_line;
	string_list env;
	const char *cwd;
	struct oci_capabilities *capabilities;
	ARRAY(struct oci_rlimit) rlimits;
	bool no_new_privileges;
	const char *apparmor_profile;
	const char *selinux_label;
	optional_int oom_score_adj;
	struct oci_scheduler *scheduler;
	struct oci_io_priority *io_priority;
	struct oci_cpu_affinity exec_cpu_affinity;
};

struct oci_root {
	const char *path;
	bool readonly;
};

struct oci_id_mapping {
	uint32_t container_id;
	uint32_t host_id;
	uint32_t size;
};
typedef ARRAY(struct oci_id_mapping) oci_id_map;

struct oci_mount {
	const char *destination;
	const char *type;
	const char *source;
	string_list options;
	oci_id_map uid_mappings;
	oci_id_map gid_mappings;
};
typedef ARRAY(struct oci_mount) oci_mount_list;

struct oci_hook {
	const char *path;
	string_list args;
	string_list env;
	optional_int timeout;
};
typedef ARRAY(struct oci_hook) oci_hook_list;

enum oci_hook_kind {
	HOOK_PRESTART,
	HOOK_CREATE_RUNTIME,
	HOOK_CREATE_CONTAINER,
	HOOK_START_CONTAINER,
	HOOK_POSTSTART,
	HOOK_POSTSTOP,
	HOOK_KINDS,
};

struct oci_hooks {
	oci_hook_list of[HOOK_KINDS];
};

enum oci_namespace_type {
	NAMESPACE_USER,
	NAMESPACE_IPC,
	NAMESPACE_UTS,
	NAMESPACE_NETWORK,
	NAMESPACE_PID,
	NAMESPACE_MOUNT,
	NAMESPACE_CGROUP,
	NAMESPACE_TIME,
	NAMESPACE_TYPES,
};

/* Ended by NULL. */
extern const char *const oci_namespace_names[NAMESPACE_TYPES + 1];

struct oci_namespace {
	enum oci_namespace_type type;
	/* NULL for a new one. */
	const char *path;
};

struct oci_device {
	const char *path;
	const char *type;
	int64_t major;
	int64_t minor;
	optional_u32 file_mode;
	optional_u32 uid;
	optional_u32 gid;
};

struct oci_net_device {
	const char *key;
	struct oci_net_device_value {
		const char *name;
	} value;
};

struct oci_time_offset {
	const char *key;
	struct oci_time_offset_value {
		int64_t secs;
		uint32_t nanosecs;
	} value;
};

struct oci_syscall_argument {
	uint32_t index;
	uint64_t value;
	uint64_t value_two;
	const char *op;
};

struct oci_syscall_rule {
	string_list names;
	const char *action;
	optional_u32 errno_ret;
	ARRAY(struct oci_syscall_argument) args;
};

struct oci_seccomp {
	const char *default_action;
	optional_u32 default_errno_ret;
	string_list architectures;
	string_list flags;
	const char *listener_path;
	const char *listener_metadata;
	ARRAY(struct oci_syscall_rule) syscalls;
};

struct oci_intel_rdt {
	const char *clos_id;
	string_list schemata;
	const char *l3_cache_schema;
	const char *mem_bw_schema;
	bool enable_monitoring;
};

struct oci_memory_policy {
	const char *mode;
	const char *nodes;
	string_list flags;
};

struct oci_personality {
	const char *domain;
	string_list flags;
};

struct oci_linux {
	ARRAY(struct oci_namespace) namespaces;
	oci_id_map uid_mappings;
	oci_id_map gid_mappings;
	ARRAY(struct oci_time_offset) time_offsets;
	string_map sysctl;
	struct oci_resources resources;
	const char *cgroups_path;
	ARRAY(struct oci_device) devices;
	ARRAY(struct oci_net_device) net_devices;
	struct oci_seccomp *seccomp;
	const char *rootfs_propagation;
	string_list masked_paths;
	string_list readonly_paths;
	const char *mount_label;
	struct oci_intel_rdt *intel_rdt;
	struct oci_memory_policy *memory_policy;
	struct oci_personality *personality;
};

struct oci_config {
	const char *oci_version;
	struct oci_process *process;
	struct oci_root root;
	const char *hostname;
	const char *domainname;
	oci_mount_list mounts;
	struct oci_hooks hooks;
	string_map annotations;
	/* Not "linux", which the compiler defines. */
	struct oci_linux os;
};

extern const struct schema oci_config_schema, oci_process_schema, oci_hooks_schema;
/* For a profile's hooks, where an unknown key is an error. */
extern const struct schema strict_hooks_schema;

/*
 * Decode, then check all that the text alone can show. An empty string that means "absent", such
 * as a namespace's path or a label, becomes NULL. `name`, the file's, starts a message.
 */
int config_from_json(struct arena *arena, const char *name, const struct json *root,
		     struct oci_config *config, struct error *err);
int config_from_bundle(struct arena *arena, const char *bundle, struct oci_config *config,
		       struct error *err);
int process_from_json(struct arena *arena, const char *name, const struct json *root,
		      struct oci_process *process, struct error *err);

/* The parts of those checks, for what was built or changed in memory. `prefix` starts a path. */
int process_check(const char *prefix, struct oci_process *process, struct error *err);
int hooks_check(const struct oci_hooks *hooks, struct error *err);

/* "prestart" and so on. */
static inline const char *hook_kind_name(enum oci_hook_kind kind)
{
	return oci_hooks_schema.fields[kind].name;
}

static inline void empty_means_absent(const char **text)
{
	if (text_is_empty(*text))
		*text = NULL;
}

/* The config's entry for a type of namespace, or NULL if it shares the caller's. */
static inline struct oci_namespace *config_namespace(const struct oci_config *config,
						     enum oci_namespace_type type)
{
	for_each(entry, config->os.namespaces)
		if (entry->type == type)
			return entry;
	return NULL;
}

static inline bool config_makes_namespace(const struct oci_config *config,
					  enum oci_namespace_type type)
{
	const struct oci_namespace *entry = config_namespace(config, type);

	return entry && !entry->path;
}

/* Adds a user namespace whose one user and group, `id`, are `uid` and `gid` on the host. */
static inline void config_map_user(struct arena *arena, struct oci_config *config, uint32_t id,
				   uint32_t uid, uint32_t gid)
{
	*array_push(arena, &config->os.namespaces) = (struct oci_namespace){NAMESPACE_USER};
	*array_push(arena, &config->os.uid_mappings) = (struct oci_id_mapping){id, uid, 1};
	*array_push(arena, &config->os.gid_mappings) = (struct oci_id_mapping){id, gid, 1};
}

static inline const struct oci_mount *config_root_mount(const struct oci_config *config)
{
	const struct oci_mount *first = config->mounts.count ? config->mounts.items : NULL;

	return first && text_is(first->source, OWN_ROOT_SOURCE) && text_is(first->destination, "/")
		       ? first
		       : NULL;
}

static inline bool mount_is_bind(const struct oci_mount *mount)
{
	return text_is(mount->type, "bind") || string_list_has(&mount->options, "bind") ||
	       string_list_has(&mount->options, "rbind");
}

/* The names of the capabilities by number, ended by NULL. */
extern const char *const known_capabilities[];

/* Takes any letter case, with or without "CAP_". -1 for an unknown name. */
int capability_number(const char *name);

/* The file beneath /proc/sys. Dots or slashes separate the parts of a key, as in sysctl(8). */
char *sysctl_path(struct arena *arena, const char *key);
/* Whether it is net.ipv4.ping_group_range, with a range that is not empty. */
bool sysctl_read_ping_groups(struct arena *arena, const char *key, const char *value, uint32_t *low,
			     uint32_t *high);

/* NAMESPACE_TYPES for a key that would change the whole host. */
enum oci_namespace_type sysctl_namespace(struct arena *arena, const char *key);
