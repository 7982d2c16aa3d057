/* What the rules of the tightening share. tighten.c says which rule holds which field. */
#pragma once

#include "spec/limit.h"
#include "spec/mount_options.h"
#include "spec/tighten.h"

struct tightener {
	struct arena *arena;
	const struct profile *profile;
	const struct host_facts *facts;
	change_list *changes;
	/* The config to change; NULL for `exec` and `update`. */
	struct oci_config *config;
	/* Only for `exec` and `update`: the effective config of the container. */
	const struct oci_config *running;
	/* What the config, the `exec` or the `update` asks for. The process may be NULL. */
	struct oci_process *process;
	struct oci_resources *resources;
	/* The profile's ceilings, lowered by the annotations. */
	struct profile_limits ceilings;
};

enum field_class {
	/* It arrives as the config has it. */
	FIELD_KEPT,
	/* It may be changed without a word, and some values may be refused. */
	FIELD_TIGHTENED,
	/* Some or all values are refused; the others are kept. */
	FIELD_REFUSED,
};

/* What is being tightened. */
enum occasion {
	AT_CREATE = 1 << 0,
	AT_EXEC = 1 << 1,
	AT_UPDATE = 1 << 2,
};

struct field_row {
	/* The JSON path of an object, without indexes or map keys, and some of its members. */
	const char *object;
	const char *members;
	enum field_class class;
	/* The rules run in the table's order. */
	void (*rule)(struct tightener *t);
	unsigned occasions;
	/* Set where a rule also serves a profile that extends `oci`, and sees to that itself. */
	enum {
		IF_HARDENED,
		ANY_PROFILE
	} scope;
};

/* What a hardened profile does with every OCI field. Ended by a row with no object. */
extern const struct field_row field_classes[];

#define DEFAULT_SHM_BYTES (64 << 20)
#define NOT_SET "not set"
#define NAME_FILES "/etc/hostname /etc/hosts /etc/resolv.conf"
#define DEVICES_WAY_OUT "list it under \"devices\" in a profile file"

void note_change(struct tightener *t, const char *field, const char *asked, const char *given,
		 const char *reason);
/* For the change that was noted last. */
void note_deliberate(struct tightener *t);
/* `way_out` is what a profile file could say to allow it, or NULL if only `oci` does. */
void note_refusal(struct tightener *t, const char *field, const char *asked, const char *reason,
		  const char *way_out);
/* For a value that no profile would take; `problem` says why. */
void note_bad_value(struct tightener *t, const char *field, const char *asked, const char *problem);

/* For those notes. */
const char *spell_list(struct arena *arena, const string_list *list);
const char *spell_size(struct arena *arena, uint64_t bytes);

/* tighten_annotations.c */
void tighten_annotations(struct tightener *t);
void read_ceilings(struct tightener *t, const string_map *annotations);

/* tighten_namespaces.c */
void tighten_namespaces(struct tightener *t);
void tighten_sysctls(struct tightener *t);
void refuse_net_devices(struct tightener *t);
void refuse_intel_rdt(struct tightener *t);
void refuse_seccomp_listener(struct tightener *t);

/* tighten_process.c */
void tighten_capabilities(struct tightener *t);
void tighten_privileges(struct tightener *t);
void tighten_rlimits(struct tightener *t);
void tighten_oom_score(struct tightener *t);
void tighten_environment(struct tightener *t);
void refuse_priorities(struct tightener *t);
void inherit_confinement(struct tightener *t);

/* tighten_resources.c */
void tighten_memory(struct tightener *t);
void tighten_cpu(struct tightener *t);
void tighten_pids(struct tightener *t);
void refuse_resource_privileges(struct tightener *t);
/* Zero without a quota. */
uint64_t cpu_millicpus(const struct oci_cpu *cpu);

/* tighten_unified.c */
void tighten_unified(struct tightener *t);

/* tighten_devices.c */
void refuse_devices(struct tightener *t);
void tighten_device_rules(struct tightener *t);
bool device_is_permitted(const struct tightener *t, struct device_number device);

/* tighten_mounts.c, with tighten_volumes.c for the binds */
void tighten_mounts(struct tightener *t);
void tighten_root(struct tightener *t);
void refuse_shared_root(struct tightener *t);
void tighten_hidden_paths(struct tightener *t);
void tighten_bind(struct tightener *t, const char *field, struct oci_mount *mount,
		  const struct host_path *source);
bool is_service_account_token(const struct oci_mount *mount);

/* tighten_folders.c */
void add_missing_mounts(struct tightener *t);
/* The config's last mount on this very path, or NULL. */
const struct oci_mount *last_mount_on(const struct tightener *t, const char *path);

/* Whether the profile or an annotation has a say in this member of struct profile_limits. */
#define is_bounded(t, member) ((t)->profile->limits.member || (t)->ceilings.member)

/* The config's limits use 0, -1 and the highest numbers alike for "none". This gives zero. */
static inline uint64_t stated_limit(optional_i64 limit)
{
	return limit.set && limit.value > 0 && limit.value < INT64_MAX / 2 ? limit.value : 0;
}
