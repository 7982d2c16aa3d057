/* A process's limits and scheduling, which it keeps across execve(). */
#pragma once

#include "runtime/plan/plan.h"

/* Lowering the score takes the host's privileges, so this comes before any user namespace. */
int attributes_set_oom_score(int proc, const struct oci_process *process, struct error *err);

/* Lifts the hard limits that `pid` could not lift itself inside a user namespace. */
int attributes_lift_rlimits(pid_t pid, const struct process_plan *process, struct error *err);

/* An empty set means every CPU of the cgroup, whatever the caller was pinned to. */
int attributes_set_cpus(const cpu_set_t *cpus, struct error *err);

/* The I/O priority and the memory policy, which a checkpoint does not hold. */
int attributes_set_policies(const struct plan *plan, struct error *err);

/* The rlimits, scheduler, I/O priority, memory policy and personality. */
int attributes_apply(const struct plan *plan, struct error *err);
