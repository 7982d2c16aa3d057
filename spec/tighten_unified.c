/*
 * linux.resources.unified writes straight to cgroup files, after the typed fields. A key that sets
 * a bounded limit is therefore moved into its typed field, where the other rules hold it.
 */
#include <fnmatch.h>

#include "base/number.h"
#include "spec/tightener.h"

/* These restrict the container, or weigh it against its neighbours within its limits. */
static const char *const harmless_keys[] = {
	"cgroup.max.*",	    "cpu.idle",		"cpu.max",	   "cpu.max.burst",
	"cpu.weight",	    "cpu.weight.nice",	"cpuset.cpus",	   "cpuset.mems",
	"hugetlb.*.max",    "io.bfq.weight",	"io.max",	   "io.weight",
	"memory.high",	    "memory.low",	"memory.max",	   "memory.min",
	"memory.oom.group", "memory.swap.high", "memory.swap.max", "memory.zswap.max",
	"misc.max",	    "pids.max",		"rdma.max",
};

static int parse_max(const char *text, optional_i64 *limit)
{
	uint64_t amount = 0;
	int result = text_is(text, "max") || text_is(text, "-1") ? 0 : parse_size(text, &amount);

	set_optional(*limit, (int64_t)amount);
	return result;
}

static int move_memory(struct tightener *t, char *text)
{
	return parse_max(text, &t->resources->memory.limit);
}

static int move_pids(struct tightener *t, char *text)
{
	return parse_max(text, &t->resources->pids.limit);
}

/* This file counts swap alone, and the typed field counts it with the memory. */
static int move_swap(struct tightener *t, char *text)
{
	struct oci_memory *memory = &t->resources->memory;
	uint64_t limit = stated_limit(memory->limit);
	int result = parse_max(text, &memory->swap);

	if (t->running && !limit)
		limit = stated_limit(t->running->os.resources.memory.limit);
	memory->swap.value = (int64_t)(limit + stated_limit(memory->swap));
	return result;
}

static int move_cpu(struct tightener *t, char *text)
{
	struct oci_cpu *cpu = &t->resources->cpu;
	int result = parse_max(strsep(&text, " "), &cpu->quota);

	if (result < 0 || !text)
		return result;
	cpu->period.set = true;
	return parse_unsigned(text, INT64_MAX, &cpu->period.value);
}

static const char *unified_field(struct tightener *t, const char *key)
{
	return arena_printf(t->arena, "linux.resources.unified[%s]", key);
}

static void move_key(struct tightener *t, const char *key, const char *typed,
		     int (*move)(struct tightener *t, char *text))
{
	string_map *unified = &t->resources->unified;
	size_t kept = 0;

	for_each(pair, *unified) {
		if (!text_is(pair->key, key)) {
			unified->items[kept++] = *pair;
			continue;
		}
		size_t length = strlen(pair->value);
		length -= length > 0 && pair->value[length - 1] == '\n';
		if (move(t, arena_copy(t->arena, pair->value, length)) < 0)
			note_bad_value(t, unified_field(t, key), pair->value,
				       "expected a number or max");
		else
			note_change(t, unified_field(t, key), pair->value,
				    arena_printf(t->arena, "moved to linux.resources.%s", typed),
				    "the profile's limits hold for it too");
	}
	unified->count = kept;
}

static bool is_harmless(const char *key)
{
	for_each_in_array(pattern, harmless_keys)
		if (fnmatch(*pattern, key, FNM_PATHNAME) == 0)
			return true;
	return false;
}

void tighten_unified(struct tightener *t)
{
	if (is_bounded(t, memory)) {
		move_key(t, "memory.max", "memory.limit", move_memory);
		move_key(t, "memory.swap.max", "memory.swap", move_swap);
	}
	if (is_bounded(t, millicpus))
		move_key(t, "cpu.max", "cpu.quota", move_cpu);
	if (is_bounded(t, pids))
		move_key(t, "pids.max", "pids.limit", move_pids);
	for_each(pair, t->resources->unified)
		if (t->profile->hardened && !is_harmless(pair->key))
			note_refusal(t, unified_field(t, pair->key), pair->value,
				     "this file is not known to keep to the container's limits",
				     NULL);
}
