/* What a sandbox is using now. Nothing here wakes it. */
#include <sys/statfs.h>

#include "base/clock.h"
#include "runtime/linux/cgroup/stats.h"
#include "server/broker/worker.h"

#define WATCH_FOR_US 100000

static uint64_t cpu_time_ns(const struct container *container)
{
	struct cgroup_stats stats;

	cgroup_read_stats(container->arena, &container->record.cgroup, CGROUP_STATS_CPU_TIME,
			  &stats);
	return stats.cpu.usage_ns.value;
}

uint64_t cpu_share(const struct container *container)
{
	const int64_t start = clock_now_us();
	const uint64_t before = cpu_time_ns(container);

	usleep(WATCH_FOR_US);
	const uint64_t after = cpu_time_ns(container);
	return after > before ? (after - before) / (clock_now_us() - start) : 0;
}

/* A disk is larger than its bound, by what the file system itself takes. */
static uint64_t used_of(const struct statfs *disk, uint64_t bound)
{
	uint64_t whole = bound ?: disk->f_blocks * disk->f_bsize,
		 left = disk->f_bavail * disk->f_bsize;

	return whole > left ? whole - left : 0;
}

int order_measure(struct client *client, struct error *err)
{
	const struct session_address address = client_address(client);
	auto_container struct container container = NO_CONTAINER;
	struct packet *answer = &client->answer;
	struct cgroup_stats stats;
	struct statfs disk;

	if (container_open(client->arena, address.root, address.id, UNLOCKED, &container, err) <
		    0 ||
	    container_read_config(&container, err) < 0)
		return err->code == -ENOENT ? 0 : err->code;
	if (container_status(&container) == STATUS_RUNNING)
		packet_add_number(answer, FIELD_CPU_PERMILLE, (int64_t)cpu_share(&container));
	cgroup_read_stats(client->arena, &container.record.cgroup,
			  CGROUP_STATS_MEMORY | CGROUP_STATS_DETAILS, &stats);
	uint64_t used = stats.memory.memory.usage.value, cached = 0;
	for (const char *const *key = (const char *[]){"active_file", "inactive_file", NULL}; *key;
	     key++)
		cached += cgroup_counter(&stats.memory.stat, *key).value;
	packet_add_number(answer, FIELD_MEMORY_USED, (int64_t)(used > cached ? used - cached : 0));
	packet_add_number(answer, FIELD_MEMORY_CACHED, (int64_t)cached);

	auto_close int folder =
		container_open_path(&container, container.config->process->cwd, err);
	if (folder >= 0 ? fstatfs(folder, &disk) == 0
			: record_leases_root(&container.record) &&
				  statfs(container.record.rootfs, &disk) == 0)
		packet_add_number(answer, FIELD_DISK_USED,
				  (int64_t)used_of(&disk, client->entry.disk));
	return 0;
}
