/* Memory, CPU and tasks. In an `update`, a limit that is not set stays as it is. */
#include <inttypes.h>
#include <sys/param.h>

#include "spec/tightener.h"

#define DEFAULT_PERIOD 100000
/* The kernel takes no shorter quota. */
#define SHORTEST_QUOTA 1000
#define PODMAN_DEFAULT_PIDS 2048

static const char *reason_for(uint64_t asked, uint64_t given, uint64_t ceiling,
			      uint64_t profile_ceiling, uint64_t parent)
{
	if (given == ceiling && ceiling != profile_ceiling)
		return "an annotation asks for less";
	if (given == parent)
		return "the parent cgroup allows no more";
	return asked ? "the profile's ceiling" : "the profile's limit";
}

/* No engine sets these limits unasked. One that an annotation lowers was asked for as well. */
static void note_if_capped(struct tightener *t, uint64_t asked, uint64_t given, uint64_t ceiling)
{
	if (asked && given == ceiling)
		note_deliberate(t);
}

static void tighten_swap(struct tightener *t, uint64_t asked_memory, uint64_t memory)
{
	optional_i64 *swap = &t->resources->memory.swap;
	uint64_t asked = stated_limit(*swap);
	/* It counts memory and swap together, and means nothing without a limit on memory. */
	uint64_t given = asked && asked_memory ? limit_tighter(asked, t->ceilings.memory) : memory;

	set_optional(*swap, (int64_t)given);
	if (given != asked)
		note_change(t, "linux.resources.memory.swap", spell_size(t->arena, asked),
			    spell_size(t->arena, given),
			    "memory and swap together keep to the limit");
}

/* The most that the config sets aside, in the typed field or in cgroup v2's own files. */
static uint64_t reserved_memory(const struct oci_resources *resources)
{
	uint64_t most = stated_limit(resources->memory.reservation);

	for_each(pair, resources->unified) {
		struct error ignored;
		uint64_t bytes;

		if ((text_is(pair->key, "memory.min") || text_is(pair->key, "memory.low")) &&
		    limit_parse(LIMIT_BYTES, pair->value, &bytes, &ignored) == 0)
			most = MAX(most, stated_limit((optional_i64){true, (int64_t)bytes}));
	}
	return most;
}

void tighten_memory(struct tightener *t)
{
	struct oci_memory *memory = &t->resources->memory;
	uint64_t asked = stated_limit(memory->limit);

	if (!is_bounded(t, memory))
		return;
	if (t->running && !asked) {
		memory->limit = (optional_i64){};
		if (!stated_limit(memory->swap)) {
			memory->swap = (optional_i64){};
			return;
		}
		asked = stated_limit(t->running->os.resources.memory.limit);
	}
	uint64_t wanted = asked ? asked : t->profile->limits.memory;
	uint64_t reserved = reserved_memory(t->resources);
	bool is_raised = !asked && wanted && reserved > wanted;
	uint64_t given = limit_tighter(is_raised ? reserved : wanted, t->ceilings.memory);
	if (given != asked) {
		given = limit_tighter(given, t->facts->parent_memory);
		const char *reason =
			is_raised && given == reserved
				? "the profile's limit, raised to what the config reserves"
				: reason_for(is_raised ? reserved : asked, given,
					     t->ceilings.memory, t->profile->ceilings.memory,
					     t->facts->parent_memory);
		note_change(t, "linux.resources.memory.limit", spell_size(t->arena, asked),
			    spell_size(t->arena, given), reason);
		note_if_capped(t, asked, given, t->profile->ceilings.memory);
	}
	set_optional(memory->limit, (int64_t)given);
	tighten_swap(t, asked, given);
	if (given != asked && stated_limit(memory->reservation) > given) {
		note_change(t, "linux.resources.memory.reservation",
			    spell_size(t->arena, memory->reservation.value),
			    spell_size(t->arena, given), "it cannot exceed the limit");
		memory->reservation.value = (int64_t)given;
	}
}

static uint64_t period_of(const struct oci_cpu *cpu)
{
	return cpu->period.set && cpu->period.value ? cpu->period.value : DEFAULT_PERIOD;
}

static uint64_t saturate(unsigned __int128 number)
{
	return number < INT64_MAX / 2 ? (uint64_t)number : INT64_MAX / 2 - 1;
}

/* Rounded up, so that a quota just above a ceiling is seen to be. */
uint64_t cpu_millicpus(const struct oci_cpu *cpu)
{
	unsigned __int128 quota = stated_limit(cpu->quota);

	return saturate((quota * 1000 + period_of(cpu) - 1) / period_of(cpu));
}

static const char *spell_cpus(struct arena *arena, uint64_t millicpus)
{
	return millicpus ? arena_printf(arena, "%g CPU%s", (double)millicpus / 1000,
					millicpus == 1000 ? "" : "s")
			 : NOT_SET;
}

static void set_millicpus(struct oci_cpu *cpu, uint64_t millicpus)
{
	uint64_t period = period_of(cpu);

	/* A small share needs a period long enough for the shortest quota. */
	period = MAX(period, howmany((uint64_t)SHORTEST_QUOTA * 1000, millicpus));
	set_optional(cpu->period, period);
	set_optional(cpu->quota, (int64_t)saturate((unsigned __int128)millicpus * period / 1000));
	if (cpu->burst.set)
		cpu->burst.value = MIN(cpu->burst.value, (uint64_t)cpu->quota.value);
}

/* A quota means nothing without its period, so an update of one is judged with the other. */
static bool complete_cpu_update(struct oci_cpu *cpu, const struct oci_cpu *current)
{
	bool new_period = cpu->period.set && cpu->period.value;

	if (stated_limit(cpu->quota)) {
		if (!new_period)
			set_optional(cpu->period, period_of(current));
		return true;
	}
	cpu->quota = (optional_i64){};
	if (new_period && cpu_millicpus(current))
		set_millicpus(cpu, cpu_millicpus(current));
	return new_period;
}

void tighten_cpu(struct tightener *t)
{
	struct oci_cpu *cpu = &t->resources->cpu;

	if (!is_bounded(t, millicpus) ||
	    (t->running && !complete_cpu_update(cpu, &t->running->os.resources.cpu)))
		return;
	uint64_t asked = cpu_millicpus(cpu);
	uint64_t given =
		limit_tighter(asked ? asked : t->profile->limits.millicpus, t->ceilings.millicpus);
	if (given == asked)
		return;
	given = limit_tighter(given, t->facts->parent_millicpus);
	set_millicpus(cpu, given);
	note_change(t, "linux.resources.cpu.quota", spell_cpus(t->arena, asked),
		    spell_cpus(t->arena, given),
		    reason_for(asked, given, t->ceilings.millicpus, t->profile->ceilings.millicpus,
			       t->facts->parent_millicpus));
	note_if_capped(t, asked, given, t->profile->ceilings.millicpus);
}

void tighten_pids(struct tightener *t)
{
	optional_i64 *limit = &t->resources->pids.limit;
	uint64_t asked = stated_limit(*limit);
	uint64_t given = limit_tighter(asked ? asked : t->profile->limits.pids, t->ceilings.pids);

	if (given == asked)
		return;
	if (t->running && !asked) {
		*limit = (optional_i64){};
		return;
	}
	set_optional(*limit, (int64_t)given);
	note_change(t, "linux.resources.pids.limit",
		    asked ? arena_printf(t->arena, "%" PRIu64, asked) : NOT_SET,
		    arena_printf(t->arena, "%" PRIu64, given),
		    reason_for(asked, given, t->ceilings.pids, t->profile->ceilings.pids, 0));
	if (asked != PODMAN_DEFAULT_PIDS)
		note_if_capped(t, asked, given, t->profile->ceilings.pids);
}

void refuse_resource_privileges(struct tightener *t)
{
	const optional_bool *unkillable = &t->resources->memory.disable_oom_killer;
	const optional_i64 *real_time = &t->resources->cpu.realtime_runtime;

	if (unkillable->set && unkillable->value)
		note_refusal(t, "linux.resources.memory.disableOOMKiller", "true",
			     "the workload would hang at its limit instead of ending", NULL);
	if (real_time->set && real_time->value != 0)
		note_refusal(t, "linux.resources.cpu.realtimeRuntime",
			     arena_printf(t->arena, "%" PRId64, real_time->value),
			     "a real-time task escapes the CPU limit", NULL);
}
