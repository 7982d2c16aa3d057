/* A config's linux.seccomp, checked and in the kernel's numbers. */
#pragma once

#include <seccomp.h>

#include "base/buffer.h"
#include "runtime/linux/seccomp/filter.h"

#define MAX_CONDITIONS 6

/* A way to make system calls that this host's kernel may offer. */
struct abi {
	const char *name;
	/* libseccomp's name for it, and the kernel's. */
	uint32_t token;
	uint32_t audit_arch;
	/* Its share of the numbers under `audit_arch`. */
	uint32_t first;
	uint32_t last;
	/* From this native number on, a call has the same one here, counted from `first`. */
	int common_from;
};

/* The native one comes first. Those that share an audit_arch are neighbours, in rising order. */
extern const struct abi host_abis[];
extern const size_t host_abi_count;

/* Takes `action` on each named call when all of the conditions hold. */
struct rule {
	const string_list *names;
	uint32_t action;
	uint32_t condition_count;
	struct scmp_arg_cmp conditions[MAX_CONDITIONS];
};

struct rule_set {
	uint32_t default_action;
	/* A bit for each of host_abis. */
	uint32_t abis;
	ARRAY(struct rule) rules;
	/* SECCOMP_FILTER_FLAG_ bits. */
	unsigned flags;
};

int rules_from_config(struct arena *arena, const struct oci_seccomp *seccomp, struct rule_set *set,
		      struct error *err);

static inline bool rules_cover_abi(const struct rule_set *set, const struct abi *abi)
{
	return set->abis & (1U << (abi - host_abis));
}

/* `*warned` says whether a rule that restricts was left out, with a warning, for its name. */
int rules_compile(struct arena *arena, const struct rule_set *set, struct syscall_filter *filter,
		  bool *warned, struct error *err);

/* The cache's key: all that a program depends on, but for the library's own file. */
void filter_cache_key(const struct rule_set *set, struct buffer *key);

/* Fills the filter's instructions, if `folder` has them for exactly this key. */
bool filter_cache_get(struct arena *arena, const char *folder, const struct buffer *key,
		      struct syscall_filter *filter);

/* The entry holds for as long as the file `library` is unchanged. */
void filter_cache_put(struct arena *arena, const char *folder, const struct buffer *key,
		      const char *library, const struct syscall_filter *filter);

/* Only when a filter is not in the cache, and before the calls below. */
int libseccomp_load(struct error *err);

/* The file that was loaded, or NULL. */
const char *libseccomp_path(void);

/* Whether it has the name for any architecture. */
bool libseccomp_knows(const char *name);

/* Negative if the ABI has no such call. */
int libseccomp_number(const struct abi *abi, const char *name);

/* Its own program for the rules. The names that it does not know are left out. */
int libseccomp_compile(struct arena *arena, const struct rule_set *set,
		       struct syscall_filter *program, struct error *err);
