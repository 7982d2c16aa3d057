#include "runtime/linux/cgroup/stats.h"

#include "base/cleanup.h"
#include "base/number.h"
#include "runtime/linux/cgroup/files.h"

/* One controller's folder. */
struct source {
	struct arena *arena;
	const struct cgroup *cgroup;
	const char *path;
	bool v2;
};

/* `controller` is its name on v1; one that v1 does not have leads to v2. False if there is none. */
static bool turn_to(struct source *from, const char *controller)
{
	const struct cgroup_directory *directory = cgroup_find(from->cgroup, controller);

	from->path = directory ? directory->path : NULL;
	from->v2 = directory && cgroup_is_v2(directory);
	return directory;
}

static optional_u64 scaled(optional_u64 number, uint64_t factor)
{
	number.value *= factor;
	return number;
}

static optional_u64 read_number(const struct source *from, const char *prefix, const char *name)
{
	return cgroup_read_number(from->path, arena_printf(from->arena, "%s.%s", prefix, name));
}

static cgroup_counters read_counters(const struct source *from, const char *file)
{
	return cgroup_read_counters(from->arena, from->path, file);
}

static optional_u64 read_counter(const struct source *from, const char *file, const char *key)
{
	cgroup_counters counters = read_counters(from, file);

	return cgroup_counter(&counters, key);
}

static struct cgroup_gauge read_gauge(const struct source *from, const char *prefix)
{
	if (!from->v2)
		return (struct cgroup_gauge){read_number(from, prefix, "usage_in_bytes"),
					     read_number(from, prefix, "max_usage_in_bytes"),
					     read_number(from, prefix, "limit_in_bytes"),
					     read_number(from, prefix, "failcnt")};
	const char *events = arena_printf(from->arena, "%s.events", prefix);
	return (struct cgroup_gauge){
		read_number(from, prefix, "current"), read_number(from, prefix, "peak"),
		read_number(from, prefix, "max"), read_counter(from, events, "max")};
}

static void read_cpu(struct source *from, struct cgroup_cpu_stats *cpu)
{
	if (turn_to(from, "cpuacct")) {
		bool v2 = from->v2;
		cgroup_counters stat = read_counters(from, v2 ? "cpu.stat" : "cpuacct.stat");
		uint64_t unit = v2 ? 1000 : 1000000000 / sysconf(_SC_CLK_TCK);
		cpu->usage_ns = v2 ? scaled(cgroup_counter(&stat, "usage_usec"), unit)
				   : read_number(from, "cpuacct", "usage");
		cpu->user_ns = scaled(cgroup_counter(&stat, v2 ? "user_usec" : "user"), unit);
		cpu->system_ns = scaled(cgroup_counter(&stat, v2 ? "system_usec" : "system"), unit);
	}
	if (turn_to(from, "cpu")) {
		cgroup_counters stat = read_counters(from, "cpu.stat");
		cpu->periods = cgroup_counter(&stat, "nr_periods");
		cpu->throttled_periods = cgroup_counter(&stat, "nr_throttled");
		cpu->throttled_ns = from->v2 ? scaled(cgroup_counter(&stat, "throttled_usec"), 1000)
					     : cgroup_counter(&stat, "throttled_time");
	}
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

static void read_memory(const struct source *from, struct cgroup_memory_stats *use)
{
	use->v2 = from->v2;
	use->memory = read_gauge(from, "memory");
	use->events = read_counters(from, from->v2 ? "memory.events" : "memory.oom_control");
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

static void read_details(struct source *from, struct cgroup_stats *stats)
{
	if (turn_to(from, "cpuacct") && !from->v2) {
		stats->cpu.per_cpu_ns = read_row(from, "cpuacct.usage_percpu");
		stats->cpu.per_cpu_user_ns = read_row(from, "cpuacct.usage_percpu_user");
		stats->cpu.per_cpu_system_ns = read_row(from, "cpuacct.usage_percpu_sys");
	}
	if (!turn_to(from, "memory"))
		return;
	stats->memory.v2 = from->v2;
	stats->memory.stat = read_counters(from, "memory.stat");
	if (from->v2)
		return;
	stats->memory.kernel = read_gauge(from, "memory.kmem");
	stats->memory.kernel_tcp = read_gauge(from, "memory.kmem.tcp");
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

static struct cgroup_pressure read_pressure(const struct source *from, const char *file)
{
	char *rest = cgroup_read_text(from->arena, from->path, file);
	struct cgroup_pressure pressure = {.some = parse_stall(strsep(&rest, "\n"))};

	pressure.full = parse_stall(rest);
	return pressure;
}

static void read_quick_parts(struct source *from, unsigned parts, struct cgroup_stats *stats)
{
	if (parts & CGROUP_STATS_CPU_TIME && turn_to(from, "cpuacct"))
		stats->cpu.usage_ns =
			from->v2 ? scaled(read_counter(from, "cpu.stat", "usage_usec"), 1000)
				 : read_number(from, "cpuacct", "usage");
	if (parts & CGROUP_STATS_LIMIT_HITS && turn_to(from, "memory"))
		stats->memory.oom_kills = read_counter(
			from, from->v2 ? "memory.events" : "memory.oom_control", "oom_kill");
	if (parts & CGROUP_STATS_LIMIT_HITS && turn_to(from, "pids"))
		stats->pids.limit_hits = read_counter(from, "pids.events", "max");
	if (parts & CGROUP_STATS_PEAKS && turn_to(from, "memory"))
		stats->memory.memory.peak =
			read_number(from, "memory", from->v2 ? "peak" : "max_usage_in_bytes");
	if (parts & CGROUP_STATS_PEAKS && turn_to(from, "pids"))
		stats->pids.peak = read_number(from, "pids", "peak");
}

void cgroup_read_stats(struct arena *arena, const struct cgroup *cgroup, unsigned parts,
		       struct cgroup_stats *stats)
{
	struct source from = {arena, cgroup};

	*stats = (struct cgroup_stats){};
	if (parts & CGROUP_STATS_CPU)
		read_cpu(&from, &stats->cpu);
	if (parts & CGROUP_STATS_MEMORY && turn_to(&from, "memory"))
		read_memory(&from, &stats->memory);
	if (parts & CGROUP_STATS_DETAILS)
		read_details(&from, stats);
	/* This controller has had v2's file names from the start. */
	if (parts & CGROUP_STATS_PIDS && turn_to(&from, "pids"))
		stats->pids = read_gauge(&(struct source){arena, cgroup, from.path, true}, "pids");
	if (parts & CGROUP_STATS_IO && turn_to(&from, "blkio"))
		read_io(&from, stats);
	if (parts & CGROUP_STATS_HUGETLB && turn_to(&from, "hugetlb"))
		read_hugetlb(&from, stats);
	if (parts & CGROUP_STATS_CPUSET && turn_to(&from, "cpuset")) {
		stats->cpus = cgroup_read_text(arena, from.path,
					       from.v2 ? "cpuset.cpus.effective" : "cpuset.cpus");
		stats->mems = cgroup_read_text(arena, from.path,
					       from.v2 ? "cpuset.mems.effective" : "cpuset.mems");
	}
	if (parts & CGROUP_STATS_PRESSURE && turn_to(&from, "pressure")) {
		stats->cpu_pressure = read_pressure(&from, "cpu.pressure");
		stats->memory_pressure = read_pressure(&from, "memory.pressure");
		stats->io_pressure = read_pressure(&from, "io.pressure");
	}
	read_quick_parts(&from, parts, stats);
}
