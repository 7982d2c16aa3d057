/* What is asked of libseccomp, which is loaded only when a filter is not in the cache. */
#pragma once

#include "runtime/linux/seccomp/rules.h"

/* Comes before the others. */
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
