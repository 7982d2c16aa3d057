/* What a cgroup has used, in the same terms on v1 and v2. What cannot be measured is absent. */
#pragma once

#include "runtime/linux/cgroup/cgroup.h"

/* The lines of a file such as memory.stat, under the kernel's own names. */
struct cgroup_counter {
	const char *key;
	uint64_t value;
};
typedef ARRAY(struct cgroup_counter) cgroup_counters;

optional_u64 cgroup_counter(const cgroup_counters *counters, const char *key);

/* With no limit, `limit` is UINT64_MAX where the kernel says "max", and about 2^63 on v1. */
struct cgroup_gauge {
	optional_u64 usage;
	optional_u64 peak;
	optional_u64 limit;
	/* For memory, also the times when dropping the page cache was enough. */
	optional_u64 limit_hits;
};

/* One line of a v2 pressure file. The averages are percentages. */
struct cgroup_stall {
	bool set;
	double avg10, avg60, avg300;
	uint64_t total_us;
};

struct cgroup_pressure {
	struct cgroup_stall some, full;
};

typedef ARRAY(uint64_t) cgroup_per_cpu;

struct cgroup_cpu_stats {
	optional_u64 usage_ns, user_ns, system_ns;
	optional_u64 periods, throttled_periods, throttled_ns;
	/* On v1 only. */
	cgroup_per_cpu per_cpu_ns, per_cpu_user_ns, per_cpu_system_ns;
};

struct cgroup_memory_stats {
	/* Whether the names in `stat` and `events` are those of v2. */
	bool v2;
	struct cgroup_gauge memory;
	/* v1 measures the first of these two and v2 the second. The other is worked out. */
	struct cgroup_gauge with_swap, swap;
	/* On v1 only. */
	struct cgroup_gauge kernel, kernel_tcp;
	optional_u64 oom_kills;
	cgroup_counters stat;
	/* memory.events on v2, and memory.oom_control on v1. */
	cgroup_counters events;
};

struct cgroup_io_stats {
	uint32_t major, minor;
	uint64_t read_bytes, written_bytes, reads, writes;
};

struct cgroup_hugetlb_stats {
	/* As in "2MB". */
	const char *page_size;
	struct cgroup_gauge bytes;
};

struct cgroup_stats {
	struct cgroup_cpu_stats cpu;
	struct cgroup_memory_stats memory;
	struct cgroup_gauge pids;
	ARRAY(struct cgroup_io_stats) io;
	ARRAY(struct cgroup_hugetlb_stats) hugetlb;
	/* Lists such as "0-3", or NULL. */
	const char *cpus, *mems;
	struct cgroup_pressure cpu_pressure, memory_pressure, io_pressure;
};

enum cgroup_stats_part {
	CGROUP_STATS_CPU = 1 << 0,
	/* `memory`, `with_swap`, `swap`, `oom_kills` and `events`. */
	CGROUP_STATS_MEMORY = 1 << 1,
	/* The rest of the memory's, and the figures for each CPU. */
	CGROUP_STATS_DETAILS = 1 << 2,
	CGROUP_STATS_PIDS = 1 << 3,
	CGROUP_STATS_IO = 1 << 4,
	CGROUP_STATS_HUGETLB = 1 << 5,
	CGROUP_STATS_CPUSET = 1 << 6,
	CGROUP_STATS_PRESSURE = 1 << 7,
	CGROUP_STATS_ALL = (1 << 8) - 1,
	/* Quick, at one file each: `cpu.usage_ns`, `memory.oom_kills`, `pids.limit_hits`. */
	CGROUP_STATS_CPU_TIME = 1 << 8,
	CGROUP_STATS_LIMIT_HITS = 1 << 9,
	/* The same for the peaks of `memory.memory` and `pids`. */
	CGROUP_STATS_PEAKS = 1 << 10,
};

/* Reads the `parts` asked for. systemd removes a scope, and its figures, once it is empty. */
void cgroup_read_stats(struct arena *arena, const struct cgroup *cgroup, unsigned parts,
		       struct cgroup_stats *stats);

struct cgroup_oom_watch {
	int fd;
	/* What to wait for on `fd`, with poll() or epoll. */
	short events;
	/* The file with the counters, which on v2 is `fd` itself. */
	int counters;
	uint64_t kills;
};

// clang-format off
#define NO_OOM_WATCH {.fd = -1, .counters = -1}
// clang-format on

/* Fails with -ENOENT if the cgroup has no memory controller. */
int cgroup_oom_watch_open(const struct cgroup *cgroup, struct cgroup_oom_watch *watch,
			  struct error *err);

/*
 * Never blocks. Returns 1 if memory ran out since the last call, and 0 if not. A negative errno
 * means that the cgroup is gone: stop waiting on `fd` then.
 */
int cgroup_oom_watch_read(struct cgroup_oom_watch *watch);

void cgroup_oom_watch_close(struct cgroup_oom_watch *watch);
