/* A profile: the operator's limit on what a config may have. */
#pragma once

#include "spec/config.h"

enum profile_network {
	NETWORK_NONE,
	NETWORK_CONFIG
};
enum profile_pause {
	PAUSE_HIBERNATE,
	PAUSE_FREEZE
};
enum profile_isolation {
	ISOLATION_NAMESPACES,
	ISOLATION_GVISOR,
	ISOLATION_MICROVM
};
extern const struct schema profile_isolation_schema;

/* Zero is no limit. */
struct profile_limits {
	uint64_t memory;
	/* Thousandths of a CPU. */
	uint64_t millicpus;
	uint64_t pids;
	uint64_t file_size;
	uint64_t disk;
	uint64_t timeout_ms;
};

struct profile {
	const char *name;
	/* Only while a file is read: a loaded profile has its parents' values in it. */
	const char *extends;
	/* False for `oci` and what extends it. */
	bool hardened;
	enum profile_network network;
	bool readonly_root;
	string_list writable_paths;
	string_list capabilities;
	string_list devices;
	string_list allow_syscalls;
	bool service_account_token;
	struct profile_limits limits;
	struct profile_limits ceilings;
	enum profile_pause pause;
	/* NULL and 0 for the defaults: see runtime/lifecycle/hibernation/image_store.c. */
	const char *hibernation_directory;
	uint64_t hibernation_limit;
	/* Whether every checkpoint may hold open TCP connections. */
	bool checkpoint_tcp;
	string_list allow_hosts;
	string_list allow_private;
	/* From HOST[:PORT], which is in `allow_hosts` too, to the file with its header lines. */
	string_map inject_headers;
	const char *egress_ca;
	const char *audit;
	struct oci_hooks hooks;
	enum profile_isolation isolation;
	/* Whether a microVM runs without KVM. */
	bool microvm_emulate;
	/* Whether the container never runs as the host's root. */
	bool user_namespace;
	/* Whether a pod may be restored from the memory of an earlier one. */
	bool warm_start;
	/* Only while a file is read, like `extends`. */
	optional_bool enforce;
	/*
	 * With "enforce": false, the profile as its files have it, for the audit to compare with.
	 * This one is then `oci` with that audit log.
	 */
	const struct profile *unenforced;
};

/* `choice` is a name, a file, or NULL for the host's default. */
int profile_load(struct arena *arena, const char *choice, struct profile *profile,
		 struct error *err);

/* Like profile_load(), and also asks `check` about each file, for what a higher layer knows. */
typedef int profile_check_function(struct arena *arena, const struct profile *profile,
				   struct error *err);
int profile_load_checked(struct arena *arena, const char *choice, profile_check_function *check,
			 struct profile *profile, struct error *err);

/* Puts the line into an error "PATH: KEY: CAUSE" about the file whose content is `root`. */
int profile_add_line(struct arena *arena, const char *path, const struct json *root,
		     struct error *err);

/* `untrusted`, `networked`, `service` or `oci`; NULL for any other name. */
const struct profile *profile_built_in(const char *name);

/* For whoever adds to the egress of a loaded profile: checks it, and allows the injected hosts. */
int profile_settle_egress(struct arena *arena, struct profile *profile, struct error *err);

#define APPROVER_NAME "approve"

/* A profile's hook of this name is not run with the others: see runtime/lifecycle/approval.h. */
bool hook_is_approver(enum oci_hook_kind kind, const struct oci_hook *hook);

/* A file as the operator writes it, and its `extends` alone, which has to be known first. */
extern const struct schema profile_file_schema, profile_parent_schema;
/* The resolved form, as it is stored with a container or a checkpoint. */
extern const struct schema stored_profile_schema;

/* Where the operator keeps profiles by name, whatever prefix runcage was built for. */
#define PROFILE_FOLDER "/etc/runcage/profiles"

/* That one, and the build's own in SYSCONFDIR if it is another. */
string_list profile_folders(void);

/* Sets `path` to the file of the profile `name`, or to NULL if no folder has one. */
int profile_folders_find(struct arena *arena, const char *name, const char **path,
			 struct error *err);
