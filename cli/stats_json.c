/* A cgroup's statistics in the JSON that `runc events` prints. */

#include <limits.h>

#include "base/number.h"
#include "cli/output.h"

#define MAX_CPUS 8192

static struct json *add_object(struct arena *arena, struct json *parent, const char *key)
{
	return json_add(arena, parent, key, JSON_OBJECT);
}

static void add_measured(struct arena *arena, struct json *parent, const char *key,
			 optional_u64 number)
{
	if (number.set)
		json_add_unsigned(arena, parent, key, number.value);
}

static void add_row(struct arena *arena, struct json *parent, const char *key,
		    const cgroup_per_cpu *row)
{
	struct json *list = row->count ? json_add(arena, parent, key, JSON_ARRAY) : NULL;

	for_each(number, *row)
		json_add_unsigned(arena, list, NULL, *number);
}

static void add_stall(struct arena *arena, struct json *parent, const char *key,
		      const struct cgroup_stall *stall)
{
	if (!stall->set)
		return;
	struct json *object = add_object(arena, parent, key);
	json_add_number(arena, object, "avg10", arena_printf(arena, "%.2f", stall->avg10));
	json_add_number(arena, object, "avg60", arena_printf(arena, "%.2f", stall->avg60));
	json_add_number(arena, object, "avg300", arena_printf(arena, "%.2f", stall->avg300));
	json_add_unsigned(arena, object, "total", stall->total_us);
}

static void add_pressure(struct arena *arena, struct json *parent,
			 const struct cgroup_pressure *pressure)
{
	if (!pressure->some.set)
		return;
	struct json *psi = add_object(arena, parent, "psi");
	add_stall(arena, psi, "some", &pressure->some);
	add_stall(arena, psi, "full", &pressure->full);
}

static void add_cpu(struct arena *arena, struct json *parent, const struct cgroup_stats *stats)
{
	const struct cgroup_cpu_stats *cpu = &stats->cpu;
	struct json *usage = add_object(arena, parent, "usage");
	struct json *throttling = add_object(arena, parent, "throttling");

	add_measured(arena, usage, "total", cpu->usage_ns);
	add_row(arena, usage, "percpu", &cpu->per_cpu_ns);
	add_row(arena, usage, "percpu_kernel", &cpu->per_cpu_system_ns);
	add_row(arena, usage, "percpu_user", &cpu->per_cpu_user_ns);
	add_measured(arena, usage, "kernel", cpu->system_ns);
	add_measured(arena, usage, "user", cpu->user_ns);
	add_measured(arena, throttling, "periods", cpu->periods);
	add_measured(arena, throttling, "throttledPeriods", cpu->throttled_periods);
	add_measured(arena, throttling, "throttledTime", cpu->throttled_ns);
	add_pressure(arena, parent, &stats->cpu_pressure);
}

static void add_members(struct arena *arena, struct json *parent, const char *key, const char *list)
{
	unsigned long mask[MAX_CPUS / LONG_WIDTH] = {};
	cgroup_per_cpu members = {};

	if (!list || parse_bit_list(list, mask, MAX_CPUS) < 0)
		return;
	for (size_t i = 0; i < MAX_CPUS; i++)
		if (mask[i / LONG_WIDTH] >> i % LONG_WIDTH & 1)
			*array_push(arena, &members) = i;
	add_row(arena, parent, key, &members);
}

static void add_gauge(struct arena *arena, struct json *parent, const char *key,
		      const struct cgroup_gauge *gauge)
{
	struct json *object = add_object(arena, parent, key);

	add_measured(arena, object, "limit", gauge->limit);
	add_measured(arena, object, "usage", gauge->usage);
	add_measured(arena, object, "max", gauge->peak);
	add_measured(arena, object, "failcnt", gauge->limit_hits);
}

static void add_memory(struct arena *arena, struct json *parent, const struct cgroup_stats *stats)
{
	const struct cgroup_memory_stats *memory = &stats->memory;

	add_measured(arena, parent, "cache",
		     cgroup_counter(&memory->stat, memory->v2 ? "file" : "cache"));
	add_gauge(arena, parent, "usage", &memory->memory);
	add_gauge(arena, parent, "swap", &memory->with_swap);
	add_gauge(arena, parent, "kernel", &memory->kernel);
	add_gauge(arena, parent, "kernelTCP", &memory->kernel_tcp);
	struct json *raw = add_object(arena, parent, "raw");
	for_each(counter, memory->stat)
		json_add_unsigned(arena, raw, counter->key, counter->value);
	add_pressure(arena, parent, &stats->memory_pressure);
}

static void add_transfer(struct arena *arena, struct json *list,
			 const struct cgroup_io_stats *device, const char *operation,
			 uint64_t value)
{
	struct json *entry = add_object(arena, list, NULL);

	json_add_unsigned(arena, entry, "major", device->major);
	json_add_unsigned(arena, entry, "minor", device->minor);
	json_add_text(arena, entry, "op", operation);
	json_add_unsigned(arena, entry, "value", value);
}

static void add_io(struct arena *arena, struct json *parent, const struct cgroup_stats *stats)
{
	struct json *bytes = json_add(arena, parent, "ioServiceBytesRecursive", JSON_ARRAY);
	struct json *requests = json_add(arena, parent, "ioServicedRecursive", JSON_ARRAY);

	for_each(device, stats->io) {
		add_transfer(arena, bytes, device, "Read", device->read_bytes);
		add_transfer(arena, bytes, device, "Write", device->written_bytes);
		add_transfer(arena, requests, device, "Read", device->reads);
		add_transfer(arena, requests, device, "Write", device->writes);
	}
	add_pressure(arena, parent, &stats->io_pressure);
}

void stats_to_json(struct arena *arena, const struct cgroup_stats *stats, struct json *data)
{
	add_cpu(arena, add_object(arena, data, "cpu"), stats);

	struct json *cpuset = add_object(arena, data, "cpuset");
	add_members(arena, cpuset, "cpus", stats->cpus);
	add_members(arena, cpuset, "mems", stats->mems);

	add_memory(arena, add_object(arena, data, "memory"), stats);

	struct json *pids = add_object(arena, data, "pids");
	add_measured(arena, pids, "current", stats->pids.usage);
	if (stats->pids.limit.value != UINT64_MAX)
		add_measured(arena, pids, "limit", stats->pids.limit);

	add_io(arena, add_object(arena, data, "blkio"), stats);

	struct json *hugetlb = add_object(arena, data, "hugetlb");
	for_each(pages, stats->hugetlb)
		add_gauge(arena, hugetlb, pages->page_size, &pages->bytes);
}
