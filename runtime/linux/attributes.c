#include "runtime/linux/attributes.h"

#include <linux/ioprio.h>
#include <stdio.h>
#include <sys/personality.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "runtime/linux/procfs.h"

/* struct sched_attr, whose header clashes with libc's. */
struct scheduler_attributes {
	uint32_t size;
	uint32_t policy;
	uint64_t flags;
	int32_t nice;
	uint32_t priority;
	uint64_t runtime;
	uint64_t deadline;
	uint64_t period;
	uint32_t least_utilization;
	uint32_t max_utilization;
};

int attributes_set_oom_score(int proc, const struct oci_process *process, struct error *err)
{
	char score[16];

	if (!process || !process->oom_score_adj.set)
		return 0;
	snprintf(score, sizeof(score), "%d", process->oom_score_adj.value);
	int result = procfs_write(proc, "self/oom_score_adj", score);
	return result < 0 ? fail(err, result, "set process.oomScoreAdj to %s", score) : 0;
}

static int fail_rlimit(const struct rlimit_step *step, struct error *err)
{
	return fail(err, -errno, "set the hard %s to %ju", step->name,
		    (uintmax_t)step->limit.rlim_max);
}

int attributes_lift_rlimits(pid_t pid, const struct process_plan *process, struct error *err)
{
	for_each(step, process->rlimits) {
		struct rlimit limit;
		if (getrlimit(step->resource, &limit) == 0 &&
		    limit.rlim_max >= step->limit.rlim_max)
			continue;
		limit.rlim_max = step->limit.rlim_max;
		if (prlimit(pid, step->resource, &limit, NULL) < 0)
			return fail_rlimit(step, err);
	}
	return 0;
}

int attributes_set_cpus(const cpu_set_t *cpus, struct error *err)
{
	/* Wider than cpu_set_t, which stops at 1024 CPUs. */
	unsigned char all[8192 / 8];

	if (cpus && CPU_COUNT(cpus) > 0) {
		if (sched_setaffinity(0, sizeof(*cpus), cpus) < 0)
			return fail(err, -errno, "apply process.execCPUAffinity");
		return 0;
	}
	memset(all, 0xff, sizeof(all));
	if (syscall(SYS_sched_setaffinity, 0, sizeof(all), all) < 0)
		return fail(err, -errno, "reset the CPU affinity");
	return 0;
}

int attributes_set_policies(const struct plan *plan, struct error *err)
{
	const struct process_plan *process = &plan->process;
	const struct oci_linux *os = &plan->config->os;

	if (process->oci->io_priority &&
	    syscall(SYS_ioprio_set, IOPRIO_WHO_PROCESS, 0, process->io_priority) < 0)
		return fail(err, -errno, "apply process.ioPriority");
	/* The kernel reads one bit fewer than it is told. */
	if (os->memory_policy && syscall(SYS_set_mempolicy, plan->memory_policy, plan->memory_nodes,
					 MAX_MEMORY_NODES + 1) < 0)
		return fail(err, -errno, "apply linux.memoryPolicy");
	return 0;
}

int attributes_apply(const struct plan *plan, struct error *err)
{
	const struct process_plan *process = &plan->process;
	const struct oci_scheduler *asked = process->oci->scheduler;

	for_each(step, process->rlimits)
		if (setrlimit(step->resource, &step->limit) < 0)
			return fail_rlimit(step, err);
	if (attributes_set_policies(plan, err) < 0)
		return err->code;
	if (plan->config->os.personality && personality(plan->personality) < 0)
		return fail(err, -errno, "apply linux.personality");
	if (!asked)
		return 0;
	struct scheduler_attributes attributes = {
		sizeof(attributes),	  process->scheduler_policy,
		process->scheduler_flags, asked->nice,
		asked->priority,	  asked->runtime,
		asked->deadline,	  asked->period,
	};
	if (syscall(SYS_sched_setattr, 0, &attributes, 0) < 0)
		return fail(err, -errno, "apply process.scheduler (%s)", asked->policy);
	return 0;
}
