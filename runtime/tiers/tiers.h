/* The table of tiers. Code outside this folder asks a tier what it does, never which one it is. */
#pragma once

#include "runtime/plan/tier.h"

/* In a container's folder: the names of the limits that were hit, where its cgroup cannot tell. */
#define LIMITS_HIT_FILE "limits-hit"

extern const struct tier namespaces_tier, gvisor_tier, microvm_tier;

/* By a profile's `isolation`, and ended by NULL. */
extern const struct tier *const tiers[];

/* For --isolation. A `name` of NULL leaves the profile's own choice. */
int tier_choose(const char *name, struct profile *profile, struct error *err);

/* For a row's `build_filters`: makes the child's `config_filter` of `seccomp`, unless that is NULL.
 */
int child_build_filter(struct child *child, const struct oci_seccomp *seccomp, struct error *err);

/* Refuses a feature that the tier lacks, by its name. */
int tier_require(const struct tier *tier, enum tier_feature feature, struct error *err);
int tier_refuse(const struct tier *tier, const char *what, struct error *err);

struct tier_refusal {
	const char *what;
	bool asked;
};

/* Refuses the first that is asked. */
int tier_refuse_any(const struct tier *tier, const struct tier_refusal *refusals, size_t count,
		    struct error *err);
