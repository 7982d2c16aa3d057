/* A cgroup's statistics in containerd's two formats. What cannot be measured is zero there. */

#include "runtime/linux/cgroup/stats.h"
#include "shim/service.h"
#include "shim/wire/metrics.pb-c.h"

#define NEW(type) message_new(arena, &wire__##type##__descriptor)
#define NS_IN_US 1000

static void *fill_by_name(void *message, const cgroup_counters *counters)
{
	for_each(counter, *counters) {
		uint64_t *field = message_field(message, counter->key, PROTOBUF_C_TYPE_UINT64);
		if (field)
			*field = counter->value;
	}
	return message;
}

static Wire__Pids *pids(struct arena *arena, const struct cgroup_gauge *gauge)
{
	Wire__Pids *out = NEW(pids);

	out->current = gauge->usage.value;
	out->limit = gauge->limit.value == UINT64_MAX ? 0 : gauge->limit.value;
	return out;
}

static Wire__V1Gauge *v1_gauge(struct arena *arena, const struct cgroup_gauge *gauge)
{
	Wire__V1Gauge *out = NEW(v1_gauge);

	out->limit = gauge->limit.value;
	out->usage = gauge->usage.value;
	out->peak = gauge->peak.value;
	out->limit_hits = gauge->limit_hits.value;
	return out;
}

static Wire__V1Memory *v1_memory(struct arena *arena, const struct cgroup_memory_stats *memory)
{
	Wire__V1Memory *out = fill_by_name(NEW(v1_memory), &memory->stat);

	out->memory = v1_gauge(arena, &memory->memory);
	out->with_swap = v1_gauge(arena, &memory->with_swap);
	out->kernel = v1_gauge(arena, &memory->kernel);
	out->kernel_tcp = v1_gauge(arena, &memory->kernel_tcp);
	return out;
}

static Wire__V1Cpu *v1_cpu(struct arena *arena, const struct cgroup_cpu_stats *cpu)
{
	Wire__V1Cpu *out = NEW(v1_cpu);

	out->usage = NEW(v1_cpu_usage);
	out->usage->total_ns = cpu->usage_ns.value;
	out->usage->system_ns = cpu->system_ns.value;
	out->usage->user_ns = cpu->user_ns.value;
	out->usage->per_cpu_ns = cpu->per_cpu_ns.items;
	out->usage->n_per_cpu_ns = cpu->per_cpu_ns.count;
	out->throttling = NEW(v1_throttling);
	out->throttling->periods = cpu->periods.value;
	out->throttling->throttled_periods = cpu->throttled_periods.value;
	out->throttling->throttled_ns = cpu->throttled_ns.value;
	return out;
}

static Wire__V1IoEntry *v1_io_entry(struct arena *arena, const struct cgroup_io_stats *device,
				    const char *direction, uint64_t value)
{
	Wire__V1IoEntry *out = NEW(v1_io_entry);

	out->direction = wire_text(direction);
	out->major = device->major;
	out->minor = device->minor;
	out->value = value;
	return out;
}

static Wire__V1Io *v1_io(struct arena *arena, const struct cgroup_stats *stats)
{
	Wire__V1Io *out = NEW(v1_io);
	size_t count = 0;

	out->bytes = arena_alloc(arena, 2 * stats->io.count, sizeof(void *));
	out->operations = arena_alloc(arena, 2 * stats->io.count, sizeof(void *));
	for_each(device, stats->io) {
		out->bytes[count] = v1_io_entry(arena, device, "Read", device->read_bytes);
		out->operations[count++] = v1_io_entry(arena, device, "Read", device->reads);
		out->bytes[count] = v1_io_entry(arena, device, "Write", device->written_bytes);
		out->operations[count++] = v1_io_entry(arena, device, "Write", device->writes);
	}
	out->n_bytes = out->n_operations = count;
	return out;
}

static Wire__Any *v1_metrics(struct arena *arena, const struct cgroup_stats *stats)
{
	Wire__V1Metrics *out = NEW(v1_metrics);

	out->pids = pids(arena, &stats->pids);
	out->cpu = v1_cpu(arena, &stats->cpu);
	out->memory = v1_memory(arena, &stats->memory);
	out->oom_control = fill_by_name(NEW(v1_oom_control), &stats->memory.events);
	out->io = v1_io(arena, stats);
	out->huge_pages = arena_alloc(arena, stats->hugetlb.count, sizeof(void *));
	for_each(size, stats->hugetlb) {
		Wire__V1HugePages *pages = out->huge_pages[out->n_huge_pages++] =
			NEW(v1_huge_pages);
		pages->usage = size->bytes.usage.value;
		pages->peak = size->bytes.peak.value;
		pages->limit_hits = size->bytes.limit_hits.value;
		pages->page_size = wire_text(size->page_size);
	}
	return any_new(arena, "io.containerd.cgroups.v1.Metrics", &out->base);
}

static Wire__V2Stall *v2_stall(struct arena *arena, const struct cgroup_stall *stall)
{
	Wire__V2Stall *out = NEW(v2_stall);

	out->avg10 = stall->avg10;
	out->avg60 = stall->avg60;
	out->avg300 = stall->avg300;
	out->total_us = stall->total_us;
	return out;
}

static Wire__V2Pressure *v2_pressure(struct arena *arena, const struct cgroup_pressure *pressure)
{
	Wire__V2Pressure *out = NEW(v2_pressure);

	out->some = v2_stall(arena, &pressure->some);
	out->full = v2_stall(arena, &pressure->full);
	return pressure->some.set ? out : NULL;
}

static Wire__V2Cpu *v2_cpu(struct arena *arena, const struct cgroup_stats *stats)
{
	Wire__V2Cpu *out = NEW(v2_cpu);

	out->usage_us = stats->cpu.usage_ns.value / NS_IN_US;
	out->user_us = stats->cpu.user_ns.value / NS_IN_US;
	out->system_us = stats->cpu.system_ns.value / NS_IN_US;
	out->periods = stats->cpu.periods.value;
	out->throttled_periods = stats->cpu.throttled_periods.value;
	out->throttled_us = stats->cpu.throttled_ns.value / NS_IN_US;
	out->pressure = v2_pressure(arena, &stats->cpu_pressure);
	return out;
}

static Wire__V2Memory *v2_memory(struct arena *arena, const struct cgroup_stats *stats)
{
	const struct cgroup_memory_stats *memory = &stats->memory;
	Wire__V2Memory *out = fill_by_name(NEW(v2_memory), &memory->stat);

	out->usage = memory->memory.usage.value;
	out->usage_limit = memory->memory.limit.value;
	out->max_usage = memory->memory.peak.value;
	out->swap_usage = memory->swap.usage.value;
	out->swap_limit = memory->swap.limit.value;
	out->swap_max_usage = memory->swap.peak.value;
	out->pressure = v2_pressure(arena, &stats->memory_pressure);
	return out;
}

static Wire__V2Io *v2_io(struct arena *arena, const struct cgroup_stats *stats)
{
	Wire__V2Io *out = NEW(v2_io);

	out->devices = arena_alloc(arena, stats->io.count, sizeof(void *));
	for_each(device, stats->io) {
		Wire__V2IoEntry *entry = out->devices[out->n_devices++] = NEW(v2_io_entry);
		entry->major = device->major;
		entry->minor = device->minor;
		entry->read_bytes = device->read_bytes;
		entry->written_bytes = device->written_bytes;
		entry->reads = device->reads;
		entry->writes = device->writes;
	}
	out->pressure = v2_pressure(arena, &stats->io_pressure);
	return out;
}

static Wire__Any *v2_metrics(struct arena *arena, const struct cgroup_stats *stats)
{
	Wire__V2Metrics *out = NEW(v2_metrics);

	out->pids = pids(arena, &stats->pids);
	out->cpu = v2_cpu(arena, stats);
	out->memory = v2_memory(arena, stats);
	out->memory_events = fill_by_name(NEW(v2_memory_events), &stats->memory.events);
	out->io = v2_io(arena, stats);
	out->huge_pages = arena_alloc(arena, stats->hugetlb.count, sizeof(void *));
	for_each(size, stats->hugetlb) {
		Wire__V2HugePages *pages = out->huge_pages[out->n_huge_pages++] =
			NEW(v2_huge_pages);
		pages->usage = size->bytes.usage.value;
		pages->limit = size->bytes.limit.value;
		pages->page_size = wire_text(size->page_size);
	}
	return any_new(arena, "io.containerd.cgroups.v2.Metrics", &out->base);
}

Wire__Any *metrics_read(struct arena *arena, const struct cgroup *cgroup)
{
	struct cgroup_stats stats;

	cgroup_read_stats(arena, cgroup, CGROUP_STATS_ALL & ~CGROUP_STATS_CPUSET, &stats);
	return (cgroup->layout == CGROUP_UNIFIED ? v2_metrics : v1_metrics)(arena, &stats);
}
