#include "runtime/checkpoint/headroom.h"

#include <sys/param.h>

/* CRIU, its helpers, tar and gzip. */
#define EXTRA_TASKS 8
#define EXTRA_MEMORY (24 << 20)

static bool is_tight(optional_i64 limit, uint64_t used, int64_t extra)
{
	return limit.value > 0 && limit.value < INT64_MAX - extra &&
	       used + extra > (uint64_t)limit.value;
}

int headroom_give(const struct restore *restore, struct headroom *headroom, struct error *err)
{
	const struct cgroup *cgroup = restore->cgroup;
	const struct manifest *manifest = restore->manifest;
	const struct oci_resources *limits = &restore->plan->resources;
	const struct oci_memory *memory = &limits->memory;
	struct oci_resources raised = {};

	*headroom = (struct headroom){cgroup};
	if (is_tight(limits->pids.limit, manifest->tasks, EXTRA_TASKS)) {
		/* A running container, too, keeps its tasks when its limit is lowered. */
		if (manifest->tasks > (uint64_t)limits->pids.limit.value && !restore->is_resume)
			return refuse(err, "the checkpoint has %ju tasks, and the limit is %jd",
				      (uintmax_t)manifest->tasks,
				      (intmax_t)limits->pids.limit.value);
		headroom->tasks.pids = limits->pids;
		set_optional(raised.pids.limit,
			     MAX(limits->pids.limit.value, (int64_t)manifest->tasks) + EXTRA_TASKS);
	}
	if (is_tight(memory->limit, MAX(manifest->memory, manifest->needed_memory), EXTRA_MEMORY)) {
		headroom->memory.memory =
			(struct oci_memory){.limit = memory->limit, .swap = memory->swap};
		raised.memory = headroom->memory.memory;
		raised.memory.limit.value += EXTRA_MEMORY;
		if (is_tight(memory->swap, INT64_MAX, EXTRA_MEMORY))
			raised.memory.swap.value += EXTRA_MEMORY;
	}
	return raised.pids.limit.set || raised.memory.limit.set
		       ? cgroup_update(cgroup, &raised, err)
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

int headroom_take_tasks(struct headroom *headroom, struct error *err)
{
	return take_back(headroom->cgroup, &headroom->tasks, err);
}

int headroom_take_all(struct headroom *headroom, struct error *err)
{
	return headroom_take_tasks(headroom, err)
		       ?: take_back(headroom->cgroup, &headroom->memory, err);
}
