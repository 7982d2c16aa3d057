/*
 * Device rules. They are first reduced to what v1 can hold, a default and exceptions to it, so
 * that v1's lists and v2's program give the same answers.
 */
#pragma once

#include "runtime/linux/cgroup/bpf.h"
#include "runtime/linux/cgroup/cgroup.h"

#define ANY_DEVICE (-1)

struct device_range {
	/* 'b' or 'c'. */
	char type;
	int64_t major, minor;
	/* BPF_DEVCG_ACC_ bits; an exception that has none left does nothing. */
	unsigned access;
};

struct device_policy {
	bool allows_by_default;
	ARRAY(struct device_range) exceptions;
};

/* Pure. The rules apply in order, to a start that denies all. No rule at all restricts nothing. */
int device_policy_from_rules(struct arena *arena, const struct oci_resources *resources,
			     struct device_policy *policy, struct error *err);

/* Pure. */
bpf_program device_policy_compile(struct arena *arena, const struct device_policy *policy);

int device_policy_apply(const struct cgroup *cgroup, const struct device_policy *policy,
			struct error *err);

/* As in "rwm". */
const char *device_access_text(unsigned access);
