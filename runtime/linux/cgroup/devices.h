/*
 * Device rules. They are first reduced to what v1 can hold, a default and exceptions to it, so
 * that v1's lists and v2's program give the same answers.
 */
#pragma once

#include "runtime/linux/bpf_call.h"
#include "runtime/linux/cgroup/cgroup.h"

#define ANY_DEVICE (-1)
#define ALL_DEVICE_ACCESS (BPF_DEVCG_ACC_READ | BPF_DEVCG_ACC_WRITE | BPF_DEVCG_ACC_MKNOD)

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

int device_policy_apply(const struct cgroup *cgroup, const struct device_policy *policy,
			struct error *err);

/* As in "rwm". */
const char *device_access_text(unsigned access);

/* The eBPF programs that a v2 cgroup can hold. Failures are negative errnos. */
typedef ARRAY(struct bpf_insn) bpf_program;

/* Takes the place of one that runcage attached there before. Those of others stay in force. */
int cgroup_attach_program(const char *path, enum bpf_prog_type type, enum bpf_attach_type hook,
			  const bpf_program *program);

/* Lets the cgroup's processes bind any port without CAP_NET_BIND_SERVICE. */
int cgroup_allow_low_ports(const char *path);
