#include "runtime/checkpoint/headroom.h"

#include "runtime/linux/cgroup/stats.h"

/* CRIU, its helpers, tar and gzip. */
#define EXTRA_TASKS 8
#define EXTRA_MEMORY (24 << 20)

void headroom_measure(struct arena *arena, const struct cgroup *cgroup, struct manifest *manifest)
{
	struct cgroup_stats stats = {};

	cgroup_read_stats(arena, cgroup, CGROUP_STATS_MEMORY | CGROUP_STATS_PIDS, &stats);
	manifest->tasks = stats.pids.usage.value;
	manifest->memory = stats.memory.memory.usage.value;
}

static bool is_tight(optional_i64 limit, uint64_t used, int64_t extra)
{
	return limit.value > 0 && limit.value < INT64_MAX - extra &&
	       used + extra > (uint64_t)limit.value;
}

int headroom_give(const struct cgroup *cgroup, const struct oci_resources *limits,
		  const struct manifest *manifest, struct headroom *headroom, struct error *err)
{
	const struct oci_memory *memory = &limits->memory;
	struct oci_resources raised = {};

	*headroom = (struct headroom){cgroup};
	if (is_tight(limits->pids.limit, manifest->tasks, EXTRA_TASKS)) {
		if (manifest->tasks > (uint64_t)limits->pids.limit.value)
			return refuse(err, "the checkpoint has %ju tasks, and the limit is %jd",
				      (uintmax_t)manifest->tasks,
				      (intmax_t)limits->pids.limit.value);
		headroom->tasks.pids = limits->pids;
		set_optional(raised.pids.limit, limits->pids.limit.value + EXTRA_TASKS);
	}
	if (is_tight(memory->limit, manifest->memory, EXTRA_MEMORY)) {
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
