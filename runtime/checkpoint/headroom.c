/*
 * CRIU restores from inside the container's cgroup, so a container that was close to a limit leaves
 * it no room. Such a limit is raised for as long as CRIU is there.
 */
#include <sys/param.h>

#include "runtime/checkpoint/supply.h"

/* CRIU, its helpers, tar and gzip. */
#define EXTRA_TASKS 8
#define EXTRA_MEMORY (24 << 20)

static bool is_tight(optional_i64 limit, uint64_t used, int64_t extra)
{
	return limit.value > 0 && limit.value < INT64_MAX - extra &&
	       used + extra > (uint64_t)limit.value;
}

int headroom_give(struct restoring *restoring, struct error *err)
{
	const struct restore *restore = restoring->restore;
	const struct manifest *manifest = restore->manifest;
	const struct oci_resources *limits = &restore->plan->resources;
	const struct oci_memory *memory = &limits->memory;
	struct oci_resources raised = {};

	if (is_tight(limits->pids.limit, manifest->tasks, EXTRA_TASKS)) {
		/* A running container, too, keeps its tasks when its limit is lowered. */
		if (manifest->tasks > (uint64_t)limits->pids.limit.value && !restore->is_resume)
			return refuse(err, "the checkpoint has %ju tasks, and the limit is %jd",
				      (uintmax_t)manifest->tasks,
				      (intmax_t)limits->pids.limit.value);
		restoring->task_limit.pids = limits->pids;
		set_optional(raised.pids.limit,
			     MAX(limits->pids.limit.value, (int64_t)manifest->tasks) + EXTRA_TASKS);
	}
	if (is_tight(memory->limit, MAX(manifest->memory, manifest->needed_memory), EXTRA_MEMORY)) {
		restoring->memory_limit.memory =
			(struct oci_memory){.limit = memory->limit, .swap = memory->swap};
		raised.memory = restoring->memory_limit.memory;
		raised.memory.limit.value += EXTRA_MEMORY;
		if (is_tight(memory->swap, INT64_MAX, EXTRA_MEMORY))
			raised.memory.swap.value += EXTRA_MEMORY;
	}
	return raised.pids.limit.set || raised.memory.limit.set
		       ? cgroup_update(restore->cgroup, &raised, err)
		       : 0;
}

static int take_back(const struct cgroup *cgroup, struct oci_resources *limits, struct error *err)
{
	if ((limits->pids.limit.set || limits->memory.limit.set) &&
	    cgroup_update(cgroup, limits, err) < 0)
		return fail_within(err, "hold the restored processes to their limits");
	*limits = (struct oci_resources){};
	return 0;
}

int headroom_take(struct restoring *restoring, bool of_memory, struct error *err)
{
	const struct cgroup *cgroup = restoring->restore->cgroup;

	if (take_back(cgroup, &restoring->task_limit, err) < 0)
		return err->code;
	return of_memory ? take_back(cgroup, &restoring->memory_limit, err) : 0;
}
