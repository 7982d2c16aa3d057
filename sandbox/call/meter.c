#include "sandbox/call/meter.h"

#include <sys/param.h>
#include <sys/statfs.h>
#include <sys/sysinfo.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/path.h"
#include "base/process.h"
#include "runtime/linux/cgroup/stats.h"
#include "sandbox/storage/disk.h"

#define EVERY_COUNT (CGROUP_STATS_CPU_TIME | CGROUP_STATS_LIMIT_HITS)
#define SHORTEST_CPU_CHECK_MS 2
#define DISK_CHECK_MS 20
/* About as much as is written to a tmpfs between two of the closest checks, a millisecond apart. */
#define FULL_MARGIN (4 << 20)
/* ext4 refuses a write while a few blocks are left. */
#define UNUSABLE_BLOCKS 32

void meter_close(struct meter *meter)
{
	fd_list_close(&meter->folders);
	if (meter->container)
		close_fd(&meter->holder);
}

int container_open_path(const struct container *container, const char *path, struct error *err)
{
	auto_close int root =
		process_open_root(container->record.init.pid, container_tier(container)->root);
	int folder = root < 0 ? root : open_in_root(root, path, O_PATH | O_DIRECTORY);

	return folder < 0 ? fail(err, folder, "open the sandbox's %s", path) : folder;
}

/* NULL for a folder of the root. */
static const struct oci_mount *mount_with(const struct oci_config *config, const char *folder)
{
	const struct oci_mount *found = NULL;

	for_each(mount, config->mounts)
		if (path_is_within(folder, mount->destination) &&
		    mount != config_root_mount(config))
			found = mount;
	return found;
}

static int open_scratch_folders(int root, struct meter *meter, struct error *err)
{
	struct fd_list *folders = &meter->folders;

	for_each(mount, meter->container->config->mounts) {
		if (!text_is(mount->source, SCRATCH_SOURCE) || folders->count == MAX_SENT_FDS)
			continue;
		int folder = open_in_root(root, mount->destination, O_PATH | O_DIRECTORY);
		/* A read-only --mount above it may have no place for it. */
		if (folder == -ENOENT)
			continue;
		if (folder < 0)
			return fail(err, folder, "open the sandbox's %s", mount->destination);
		folders->fds[folders->count++] = folder;
	}
	return 0;
}

int meter_open(const struct call_limits *limits, const struct container *container,
	       struct meter *meter, struct error *err)
{
	const struct oci_config *config = container->config;
	const char *disk = disk_of(container->arena, config), *folder = config->process->cwd;
	const struct oci_mount *mount = mount_with(config, folder);
	auto_close int root = container_open_path(container, "/", err);

	*meter = (struct meter){limits, container, .holder = -1};
	if (root < 0)
		return root;
	meter->has_workspace =
		mount ? text_is(mount->source, SCRATCH_SOURCE) : !config->root.readonly;
	meter->holds_root = !mount;
	if (meter->has_workspace) {
		meter->holder = open_in_root(root, mount ? folder : "/", O_PATH | O_DIRECTORY);
		if (meter->holder < 0)
			return fail(err, meter->holder, "open the sandbox's %s", folder);
	}
	if (!disk)
		return open_scratch_folders(root, meter, err);
	meter->is_unbounded = config_root_mount(config) != NULL;
	if (meter->is_unbounded)
		return 0;
	meter->disk = disk;
	int changes = open_at(AT_FDCWD, disk_changes(container->arena, disk), O_PATH | O_DIRECTORY);
	/* A caller in another mount namespace does not see the disk. */
	meter->folders = (struct fd_list){{changes < 0 ? take_fd(&root) : changes}, 1};
	return 0;
}

int meter_open_workspace(const struct meter *meter)
{
	if (!meter->has_workspace)
		return -EXDEV;
	return meter->holds_root
		       ? open_in_root(meter->holder, meter->container->config->process->cwd,
				      O_PATH | O_DIRECTORY)
		       : or_errno(fcntl(meter->holder, F_DUPFD_CLOEXEC, 0));
}

static struct meter_counts counts_of(const struct cgroup_stats *stats)
{
	return (struct meter_counts){stats->cpu.usage_ns, stats->memory.oom_kills.value,
				     stats->pids.limit_hits.value};
}

static struct meter_counts read_counts(const struct meter *meter, unsigned parts)
{
	auto_arena struct arena arena = {};
	struct cgroup_stats stats = {};

	cgroup_read_stats(&arena, &meter->container->record.cgroup, parts, &stats);
	return counts_of(&stats);
}

static uint64_t read_free_space(const struct meter *meter, uint64_t *used)
{
	struct statfs space;

	*used = UINT64_MAX;
	if (!(meter->limits->disk || meter->disk) || !meter->folders.count ||
	    fstatfs(meter->folders.fds[0], &space) < 0)
		return UINT64_MAX;
	*used = (space.f_blocks - space.f_bavail) * space.f_bsize;
	if ((space.f_files && !space.f_ffree) || (meter->disk && space.f_bavail < UNUSABLE_BLOCKS))
		return 0;
	return space.f_bavail * space.f_bsize;
}

/*
 * The kernel counts no refused write, so look for traces, but only where there can be any. A write
 * is cut off exactly at the limit on a file's size, and one to a full disk still sets the time.
 */
static struct file_survey survey_files(const struct meter *meter)
{
	uint64_t used, file_size = meter->limits->file_size;
	struct file_survey survey = {.is_full = read_free_space(meter, &used) == 0};
	bool is_needed = survey.is_full || (file_size && used >= file_size);

	for (size_t i = 0; is_needed && i < meter->folders.count; i++) {
		auto_arena struct arena arena = {};
		struct listing listing = {&arena};
		workspace_list(meter->folders.fds[i], ".", &listing);
		for_each(entry, listing.entries) {
			survey.full_files += file_size && entry->size == file_size;
			survey.last_write = MAX(survey.last_write, entry->touched);
		}
	}
	return survey;
}

static int64_t after(int64_t now, uint64_t milliseconds)
{
	return milliseconds && milliseconds < (uint64_t)(NO_DEADLINE - now)
		       ? now + (int64_t)milliseconds
		       : NO_DEADLINE;
}

/* Before it could be full, or else at leisure. */
static int64_t disk_check_interval(uint64_t free_space)
{
	return free_space ? (int64_t)MAX(1, MIN(free_space / FULL_MARGIN, DISK_CHECK_MS))
			  : DISK_CHECK_MS;
}

/* What the tier's own kernel counts, and the cgroup therefore does not. */
static void add_tiers_counts(const struct meter *meter, struct meter_counts *counts)
{
	const struct tier *tier = container_tier(meter->container);
	pid_t init = meter->container->record.init.pid;

	if (tier->count_refused_tasks)
		counts->refused_forks += tier->count_refused_tasks(init);
	if (tier->count_oom_kills)
		counts->oom_kills += tier->count_oom_kills(init);
}

void meter_start(struct meter *meter, bool new)
{
	/* The start of a tier's kernel is not the command's. */
	if (!new || container_tier(meter->container)->has_own_kernel)
		meter->baseline = read_counts(meter, EVERY_COUNT);
	add_tiers_counts(meter, &meter->baseline);
	meter->host_is_short = meter->disk && disk_follow_host(meter->disk);
	meter->files = survey_files(meter);
	meter->free_space = read_free_space(meter, &(uint64_t){0});
	meter->disk_was_hit = meter->disk_has_filled = false;

	int64_t now = clock_now_ms();
	meter->started_us = clock_now_us();
	/* The clock's milliseconds are rounded down, and a command gets all of its time. */
	meter->deadline = after(now + 1, meter->limits->timeout_ms);
	meter->next_cpu_check = after(now, meter->limits->cpu_time_ms ? SHORTEST_CPU_CHECK_MS : 0);
	meter->next_disk_check = after(now, meter->limits->disk || meter->disk
						    ? disk_check_interval(meter->free_space)
						    : 0);
}

int64_t meter_deadline(const struct meter *meter)
{
	return MIN(meter->deadline, MIN(meter->next_cpu_check, meter->next_disk_check));
}

/*
 * The kernel does not count the writes that it refuses, and a program often deletes the file that
 * it could not finish. So look more often as the space runs out, and take an all but full disk
 * that is emptied again for a full one.
 */
static void check_disk(struct meter *meter, int64_t now)
{
	uint64_t margin = MIN(FULL_MARGIN, meter->limits->disk / 16);
	meter->host_is_short |= meter->disk && disk_follow_host(meter->disk);
	uint64_t before = meter->free_space, left = read_free_space(meter, &(uint64_t){0});

	meter->disk_has_filled |= left < before;
	meter->disk_was_hit |= (left == 0 && before > 0) ||
			       (meter->disk_has_filled && before < margin && left >= margin);
	meter->free_space = left;
	meter->next_disk_check = now + disk_check_interval(left);
}

static bool cpu_time_is_up(struct meter *meter, int64_t now)
{
	optional_u64 total = read_counts(meter, CGROUP_STATS_CPU_TIME).cpu_ns;
	uint64_t used_ms = (total.value - meter->baseline.cpu_ns.value) / 1000000;

	meter->next_cpu_check = NO_DEADLINE;
	if (!total.set || used_ms >= meter->limits->cpu_time_ms)
		return total.set;
	/* The soonest that it could be, with every processor at work. */
	uint64_t soonest = (meter->limits->cpu_time_ms - used_ms) / get_nprocs_conf();
	meter->next_cpu_check = after(now, MAX(soonest, SHORTEST_CPU_CHECK_MS));
	return false;
}

enum limit_kind meter_check(struct meter *meter)
{
	int64_t now = clock_now_ms();

	if (now >= meter->next_disk_check)
		check_disk(meter, now);
	if (now >= meter->next_cpu_check && cpu_time_is_up(meter, now))
		return LIMIT_CPU_TIME;
	return now >= meter->deadline ? LIMIT_TIMEOUT : LIMIT_KINDS;
}

void meter_read(struct arena *arena, struct meter *meter, struct verdict *verdict)
{
	struct cgroup_stats stats = {};

	verdict->wall_us = clock_now_us() - meter->started_us;
	cgroup_read_stats(arena, &meter->container->record.cgroup, EVERY_COUNT | CGROUP_STATS_PEAKS,
			  &stats);
	struct meter_counts counts = counts_of(&stats);
	if (counts.cpu_ns.set)
		set_optional(verdict->cpu_us,
			     (counts.cpu_ns.value - meter->baseline.cpu_ns.value) / 1000);
	verdict->peak_memory = stats.memory.memory.peak;
	if (!container_tier(meter->container)->has_own_kernel)
		verdict->peak_pids = stats.pids.peak;

	if (meter->is_unbounded && meter->limits->disk)
		*array_push(arena, &verdict->unenforced) = "disk";
	check_disk(meter, 0);
	add_tiers_counts(meter, &counts);
	verdict->hit[LIMIT_MEMORY] |= counts.oom_kills > meter->baseline.oom_kills;
	verdict->hit[LIMIT_PIDS] |= counts.refused_forks > meter->baseline.refused_forks;
	struct file_survey files = survey_files(meter);
	verdict->hit[LIMIT_DISK] |= meter->disk_was_hit ||
				    (files.is_full && files.last_write > meter->files.last_write);
	if (meter->host_is_short && (files.is_full || verdict->hit[LIMIT_DISK]))
		urgent_warning(
			"the host's disk is full, so the sandbox has less room than its --disk: %s",
			meter->disk);
	verdict->hit[LIMIT_FILE_SIZE] |= files.full_files > meter->files.full_files;
}
