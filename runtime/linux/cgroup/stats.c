#include "runtime/linux/cgroup/stats.h"

#include "base/cleanup.h"
#include "base/number.h"
#include "base/text.h"
#include "runtime/linux/cgroup/files.h"

/* One controller's folder. */
struct source {
	struct arena *arena;
	const char *path;
	bool v2;
};

static optional_u64 scaled(optional_u64 number, uint64_t factor)
{
	number.value *= factor;
	return number;
}

static optional_u64 read_number(const struct source *from, const char *prefix, const char *name)
{
	return cgroup_read_number(from->path, arena_printf(from->arena, "%s.%s", prefix, name));
}

static struct cgroup_gauge read_gauge(const struct source *from, const char *prefix)
{
	if (!from->v2)
		return (struct cgroup_gauge){read_number(from, prefix, "usage_in_bytes"),
					     read_number(from, prefix, "max_usage_in_bytes"),
					     read_number(from, prefix, "limit_in_bytes"),
					     read_number(from, prefix, "failcnt")};
	cgroup_counters events = cgroup_read_counters(
		from->arena, from->path, arena_printf(from->arena, "%s.events", prefix));
	return (struct cgroup_gauge){
		read_number(from, prefix, "current"), read_number(from, prefix, "peak"),
		read_number(from, prefix, "max"), cgroup_counter(&events, "max")};
}

static void read_cpu_usage(const struct source *from, struct cgroup_stats *stats)
{
	struct cgroup_cpu_stats *cpu = &stats->cpu;
	cgroup_counters stat = cgroup_read_counters(from->arena, from->path,
						    from->v2 ? "cpu.stat" : "cpuacct.stat");

	if (from->v2) {
		cpu->usage_ns = scaled(cgroup_counter(&stat, "usage_usec"), 1000);
		cpu->user_ns = scaled(cgroup_counter(&stat, "user_usec"), 1000);
		cpu->system_ns = scaled(cgroup_counter(&stat, "system_usec"), 1000);
		return;
	}
	uint64_t tick_ns = 1000000000 / sysconf(_SC_CLK_TCK);
	cpu->usage_ns = cgroup_read_number(from->path, "cpuacct.usage");
	cpu->user_ns = scaled(cgroup_counter(&stat, "user"), tick_ns);
	cpu->system_ns = scaled(cgroup_counter(&stat, "system"), tick_ns);
}

static void read_throttling(const struct source *from, struct cgroup_stats *stats)
{
	struct cgroup_cpu_stats *cpu = &stats->cpu;
	cgroup_counters stat = cgroup_read_counters(from->arena, from->path, "cpu.stat");
	uint64_t unit = from->v2 ? 1000 : 1;

	cpu->periods = cgroup_counter(&stat, "nr_periods");
	cpu->throttled_periods = cgroup_counter(&stat, "nr_throttled");
	cpu->throttled_ns =
		scaled(cgroup_counter(&stat, from->v2 ? "throttled_usec" : "throttled_time"), unit);
}

static cgroup_per_cpu read_row(const struct source *from, const char *file)
{
	char *rest = cgroup_read_text(from->arena, from->path, file);
	cgroup_per_cpu row = {};
	uint64_t number;

	for (const char *word; (word = strsep(&rest, " "));)
		if (parse_unsigned(word, UINT64_MAX, &number) == 0)
			*array_push(from->arena, &row) = number;
	return row;
}

static void read_per_cpu(const struct source *from, struct cgroup_stats *stats)
{
	if (from->v2)
		return;
	stats->cpu.per_cpu_ns = read_row(from, "cpuacct.usage_percpu");
	stats->cpu.per_cpu_user_ns = read_row(from, "cpuacct.usage_percpu_user");
	stats->cpu.per_cpu_system_ns = read_row(from, "cpuacct.usage_percpu_sys");
}

static optional_u64 sum(optional_u64 one, optional_u64 other)
{
	uint64_t total;

	if (!one.set || !other.set)
		return (optional_u64){};
	bool overflows = __builtin_add_overflow(one.value, other.value, &total);
	return (optional_u64){true, overflows ? UINT64_MAX : total};
}

static optional_u64 difference(optional_u64 whole, optional_u64 part)
{
	if (!whole.set || !part.set)
		return (optional_u64){};
	return (optional_u64){true, whole.value > part.value ? whole.value - part.value : 0};
}

static void read_memory(const struct source *from, struct cgroup_stats *stats)
{
	struct cgroup_memory_stats *use = &stats->memory;

	use->v2 = from->v2;
	use->memory = read_gauge(from, "memory");
	use->events = cgroup_read_counters(from->arena, from->path,
					   from->v2 ? "memory.events" : "memory.oom_control");
	use->oom_kills = cgroup_counter(&use->events, "oom_kill");
	if (from->v2) {
		use->swap = read_gauge(from, "memory.swap");
		use->with_swap.usage = sum(use->memory.usage, use->swap.usage);
		use->with_swap.limit = sum(use->memory.limit, use->swap.limit);
	} else {
		use->with_swap = read_gauge(from, "memory.memsw");
		use->swap.usage = difference(use->with_swap.usage, use->memory.usage);
	}
}

static void read_memory_details(const struct source *from, struct cgroup_stats *stats)
{
	stats->memory.v2 = from->v2;
	stats->memory.stat = cgroup_read_counters(from->arena, from->path, "memory.stat");
	if (from->v2)
		return;
	stats->memory.kernel = read_gauge(from, "memory.kmem");
	stats->memory.kernel_tcp = read_gauge(from, "memory.kmem.tcp");
}

/* This controller has had v2's file names from the start. */
static void read_pids(const struct source *from, struct cgroup_stats *stats)
{
	stats->pids = read_gauge(&(struct source){from->arena, from->path, true}, "pids");
}

/* For "MAJOR:MINOR"; NULL for anything else, such as v1's "Total". */
static struct cgroup_io_stats *find_device(struct arena *arena, struct cgroup_stats *stats,
					   char *name)
{
	uint64_t major, minor;

	if (parse_unsigned(strsep(&name, ":"), UINT32_MAX, &major) < 0 || !name ||
	    parse_unsigned(name, UINT32_MAX, &minor) < 0)
		return NULL;
	for_each(device, stats->io)
		if (device->major == major && device->minor == minor)
			return device;
	struct cgroup_io_stats *device = array_push(arena, &stats->io);
	*device = (struct cgroup_io_stats){major, minor};
	return device;
}

/* A line is a device and then pairs, as in "8:0 Read 512" or "8:0 rbytes=512 wbytes=0". */
static void read_io_file(const struct source *from, const char *file, const char *const keys[4],
			 struct cgroup_stats *stats)
{
	char *rest = cgroup_read_text(from->arena, from->path, file);

	for (char *line; (line = strsep(&rest, "\n"));) {
		struct cgroup_io_stats *device =
			find_device(from->arena, stats, strsep(&line, " "));
		if (!device)
			continue;
		uint64_t *values[] = {&device->read_bytes, &device->written_bytes, &device->reads,
				      &device->writes};
		for (const char *key; (key = strsep(&line, " =")) && line;)
			for (size_t i = 0; i < COUNT_OF(values) && line; i++)
				if (text_is(key, keys[i]))
					parse_unsigned(strsep(&line, " "), UINT64_MAX, values[i]);
	}
}

static void read_io(const struct source *from, struct cgroup_stats *stats)
{
	if (from->v2) {
		read_io_file(from, "io.stat", (const char *[]){"rbytes", "wbytes", "rios", "wios"},
			     stats);
		return;
	}
	read_io_file(from, "blkio.throttle.io_service_bytes_recursive",
		     (const char *[]){"Read", "Write", NULL, NULL}, stats);
	read_io_file(from, "blkio.throttle.io_serviced_recursive",
		     (const char *[]){NULL, NULL, "Read", "Write"}, stats);
}

static void read_hugetlb(const struct source *from, struct cgroup_stats *stats)
{
	auto_closedir DIR *listing = open_listing(AT_FDCWD, from->path);

	for (struct dirent *entry; listing && (entry = next_entry(listing));) {
		const char *size = text_after(entry->d_name, "hugetlb.");
		const char *dot = size ? strchr(size, '.') : NULL;
		if (!text_is(dot, from->v2 ? ".current" : ".usage_in_bytes"))
			continue;
		const char *prefix = arena_copy(from->arena, entry->d_name, dot - entry->d_name);
		*array_push(from->arena, &stats->hugetlb) = (struct cgroup_hugetlb_stats){
			text_after(prefix, "hugetlb."), read_gauge(from, prefix)};
	}
}

static void read_cpuset(const struct source *from, struct cgroup_stats *stats)
{
	stats->cpus = cgroup_read_text(from->arena, from->path,
				       from->v2 ? "cpuset.cpus.effective" : "cpuset.cpus");
	stats->mems = cgroup_read_text(from->arena, from->path,
				       from->v2 ? "cpuset.mems.effective" : "cpuset.mems");
}

/* For "some avg10=0.00 avg60=0.00 avg300=0.00 total=0". */
static struct cgroup_stall parse_stall(char *line)
{
	uint64_t values[4];

	for (size_t i = 0; i < COUNT_OF(values); i++) {
		strsep(&line, "=");
		if (!line || parse_scaled(strsep(&line, " "), i < 3 ? 100 : 1, &values[i]) < 0)
			return (struct cgroup_stall){};
	}
	return (struct cgroup_stall){true, (double)values[0] / 100, (double)values[1] / 100,
				     (double)values[2] / 100, values[3]};
}

static struct cgroup_pressure read_pressure_file(const struct source *from, const char *file)
{
	char *rest = cgroup_read_text(from->arena, from->path, file);
	struct cgroup_pressure pressure = {.some = parse_stall(strsep(&rest, "\n"))};

	pressure.full = parse_stall(rest);
	return pressure;
}

static void read_pressure(const struct source *from, struct cgroup_stats *stats)
{
	stats->cpu_pressure = read_pressure_file(from, "cpu.pressure");
	stats->memory_pressure = read_pressure_file(from, "memory.pressure");
	stats->io_pressure = read_pressure_file(from, "io.pressure");
}

static optional_u64 read_counter(const struct source *from, const char *file, const char *key)
{
	cgroup_counters counters = cgroup_read_counters(from->arena, from->path, file);

	return cgroup_counter(&counters, key);
}

static void read_cpu_time(const struct source *from, struct cgroup_stats *stats)
{
	stats->cpu.usage_ns = from->v2 ? scaled(read_counter(from, "cpu.stat", "usage_usec"), 1000)
				       : read_number(from, "cpuacct", "usage");
}

static void read_oom_kills(const struct source *from, struct cgroup_stats *stats)
{
	stats->memory.oom_kills =
		read_counter(from, from->v2 ? "memory.events" : "memory.oom_control", "oom_kill");
}

static void read_refused_forks(const struct source *from, struct cgroup_stats *stats)
{
	stats->pids.limit_hits = read_counter(from, "pids.events", "max");
}

static void read_memory_peak(const struct source *from, struct cgroup_stats *stats)
{
	stats->memory.memory.peak =
		read_number(from, "memory", from->v2 ? "peak" : "max_usage_in_bytes");
}

static void read_pids_peak(const struct source *from, struct cgroup_stats *stats)
{
	stats->pids.peak = read_number(from, "pids", "peak");
}

static const struct {
	enum cgroup_stats_part part;
	/* Its name on v1; one that v1 does not have leads to v2. */
	const char *controller;
	void (*read)(const struct source *from, struct cgroup_stats *stats);
} readers[] = {
	{CGROUP_STATS_CPU, "cpuacct", read_cpu_usage},
	{CGROUP_STATS_CPU, "cpu", read_throttling},
	{CGROUP_STATS_MEMORY, "memory", read_memory},
	{CGROUP_STATS_DETAILS, "memory", read_memory_details},
	{CGROUP_STATS_DETAILS, "cpuacct", read_per_cpu},
	{CGROUP_STATS_PIDS, "pids", read_pids},
	{CGROUP_STATS_IO, "blkio", read_io},
	{CGROUP_STATS_HUGETLB, "hugetlb", read_hugetlb},
	{CGROUP_STATS_CPUSET, "cpuset", read_cpuset},
	{CGROUP_STATS_PRESSURE, "pressure", read_pressure},
	{CGROUP_STATS_CPU_TIME, "cpuacct", read_cpu_time},
	{CGROUP_STATS_LIMIT_HITS, "memory", read_oom_kills},
	{CGROUP_STATS_LIMIT_HITS, "pids", read_refused_forks},
	{CGROUP_STATS_PEAKS, "memory", read_memory_peak},
	{CGROUP_STATS_PEAKS, "pids", read_pids_peak},
};

void cgroup_read_stats(struct arena *arena, const struct cgroup *cgroup, unsigned parts,
		       struct cgroup_stats *stats)
{
	*stats = (struct cgroup_stats){};
	for_each_in_array(reader, readers) {
		const struct cgroup_directory *directory = cgroup_find(cgroup, reader->controller);
		if (parts & reader->part && directory)
			reader->read(
				&(struct source){arena, directory->path, cgroup_is_v2(directory)},
				stats);
	}
}
