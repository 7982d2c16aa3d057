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

static Wire__Any *v1_metrics(struct arena *arena, const struct cgroup_stats *stats)
{
	Wire__V1Metrics *out = NEW(v1_metrics);

	out->pids = pids(arena, &stats->pids);

	Wire__V1Cpu *cpu = out->cpu = NEW(v1_cpu);
	cpu->usage = NEW(v1_cpu_usage);
	cpu->usage->total_ns = stats->cpu.usage_ns.value;
	cpu->usage->system_ns = stats->cpu.system_ns.value;
	cpu->usage->user_ns = stats->cpu.user_ns.value;
	cpu->usage->per_cpu_ns = stats->cpu.per_cpu_ns.items;
	cpu->usage->n_per_cpu_ns = stats->cpu.per_cpu_ns.count;
	cpu->throttling = NEW(v1_throttling);
	cpu->throttling->periods = stats->cpu.periods.value;
	cpu->throttling->throttled_periods = stats->cpu.throttled_periods.value;
	cpu->throttling->throttled_ns = stats->cpu.throttled_ns.value;

	out->memory = fill_by_name(NEW(v1_memory), &stats->memory.stat);
	out->memory->memory = v1_gauge(arena, &stats->memory.memory);
	out->memory->with_swap = v1_gauge(arena, &stats->memory.with_swap);
	out->memory->kernel = v1_gauge(arena, &stats->memory.kernel);
	out->memory->kernel_tcp = v1_gauge(arena, &stats->memory.kernel_tcp);
	out->oom_control = fill_by_name(NEW(v1_oom_control), &stats->memory.events);

	Wire__V1Io *io = out->io = NEW(v1_io);
	io->bytes = arena_alloc(arena, 2 * stats->io.count, sizeof(void *));
	io->operations = arena_alloc(arena, 2 * stats->io.count, sizeof(void *));
	for_each(device, stats->io) {
		io->bytes[io->n_bytes++] = v1_io_entry(arena, device, "Read", device->read_bytes);
		io->operations[io->n_operations++] =
			v1_io_entry(arena, device, "Read", device->reads);
		io->bytes[io->n_bytes++] =
			v1_io_entry(arena, device, "Write", device->written_bytes);
		io->operations[io->n_operations++] =
			v1_io_entry(arena, device, "Write", device->writes);
	}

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

static Wire__Any *v2_metrics(struct arena *arena, const struct cgroup_stats *stats)
{
	Wire__V2Metrics *out = NEW(v2_metrics);

	out->pids = pids(arena, &stats->pids);

	Wire__V2Cpu *cpu = out->cpu = NEW(v2_cpu);
	cpu->usage_us = stats->cpu.usage_ns.value / NS_IN_US;
	cpu->user_us = stats->cpu.user_ns.value / NS_IN_US;
	cpu->system_us = stats->cpu.system_ns.value / NS_IN_US;
	cpu->periods = stats->cpu.periods.value;
	cpu->throttled_periods = stats->cpu.throttled_periods.value;
	cpu->throttled_us = stats->cpu.throttled_ns.value / NS_IN_US;
	cpu->pressure = v2_pressure(arena, &stats->cpu_pressure);

	Wire__V2Memory *memory = out->memory = fill_by_name(NEW(v2_memory), &stats->memory.stat);
	memory->usage = stats->memory.memory.usage.value;
	memory->usage_limit = stats->memory.memory.limit.value;
	memory->max_usage = stats->memory.memory.peak.value;
	memory->swap_usage = stats->memory.swap.usage.value;
	memory->swap_limit = stats->memory.swap.limit.value;
	memory->swap_max_usage = stats->memory.swap.peak.value;
	memory->pressure = v2_pressure(arena, &stats->memory_pressure);
	out->memory_events = fill_by_name(NEW(v2_memory_events), &stats->memory.events);

	Wire__V2Io *io = out->io = NEW(v2_io);
	io->devices = arena_alloc(arena, stats->io.count, sizeof(void *));
	for_each(device, stats->io) {
		Wire__V2IoEntry *entry = io->devices[io->n_devices++] = NEW(v2_io_entry);
		entry->major = device->major;
		entry->minor = device->minor;
		entry->read_bytes = device->read_bytes;
		entry->written_bytes = device->written_bytes;
		entry->reads = device->reads;
		entry->writes = device->writes;
	}
	io->pressure = v2_pressure(arena, &stats->io_pressure);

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
