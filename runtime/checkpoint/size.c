/*
 * How large an image may be. Processes that share memory since a fork each have it saved, and may
 * each get their own at a restore, so a small container can make an image of any size.
 */
#include <inttypes.h>
#include <sys/param.h>

#include "runtime/checkpoint/subject.h"
#include "runtime/linux/cgroup/stats.h"

/* An image is at most this many times the container's memory limit. */
#define LIMITS_IN_AN_IMAGE 4
/* What the kernel takes for a task, and about what CRIU writes of one besides its memory. */
#define BYTES_PER_TASK (48 << 10)
#define MIB(bytes) (((bytes) + (1 << 20) - 1) >> 20)

static uint64_t private_memory(pid_t pid)
{
	static const char *const fields[] = {"RssAnon", "VmSwap", "VmPTE"};
	auto_buffer struct buffer status = {};
	uint64_t sum = 0;

	process_status_read(pid, &status);
	for_each_in_array(field, fields) {
		uint64_t kibibytes = process_status_field(&status, *field, 10);
		sum += kibibytes == UINT64_MAX ? 0 : kibibytes << 10;
	}
	return sum;
}

/* With none, the host's memory. What has been swapped out can be so again. */
static uint64_t memory_limit(const struct cgroup *cgroup, const struct cgroup_memory_stats *stats)
{
	uint64_t limit = (uint64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE), above, unused;

	cgroup_parent_limits(cgroup, &unused, &above);
	if (above)
		limit = MIN(limit, above);
	if (stats->memory.limit.set)
		limit = MIN(limit, stats->memory.limit.value);
	return limit + stats->swap.usage.value;
}

struct held_memory memory_held(const struct cgroup *cgroup)
{
	auto_arena struct arena arena = {};
	struct cgroup_stats stats = {};
	const struct cgroup_memory_stats *memory = &stats.memory;

	cgroup_read_stats(&arena, cgroup, CGROUP_STATS_MEMORY | CGROUP_STATS_DETAILS, &stats);
	uint64_t anonymous = cgroup_counter(&memory->stat, memory->v2 ? "anon" : "total_rss").value;
	uint64_t shared = cgroup_counter(&memory->stat, memory->v2 ? "shmem" : "total_shmem").value;
	uint64_t kernels =
		memory->v2 ? cgroup_counter(&memory->stat, "pagetables").value +
				     cgroup_counter(&memory->stat, "kernel_stack").value +
				     cgroup_counter(&memory->stat, "slab_unreclaimable").value
			   : memory->kernel.usage.value;
	return (struct held_memory){anonymous + shared + kernels, anonymous,
				    memory_limit(cgroup, memory)};
}

static int claim(struct subject *subject, uint64_t size, struct error *err)
{
	const struct dump *dump = subject->dump;

	if (size > subject->largest)
		return fail_saying(err, -EFBIG,
				   "its image would be over %" PRIu64
				   " MiB, %d times its memory limit",
				   MIB(subject->largest), LIMITS_IN_AN_IMAGE);
	subject->claimed = size;
	return dump->claim_room ? dump->claim_room(dump->context, size, err) : 0;
}

int size_foresee(struct subject *subject, struct error *err)
{
	const struct dump *dump = subject->dump;
	struct manifest *manifest = subject->manifest;
	struct cgroup_stats stats = {};

	cgroup_read_stats(subject->arena, dump->cgroup,
			  CGROUP_STATS_MEMORY | CGROUP_STATS_DETAILS | CGROUP_STATS_PIDS, &stats);
	manifest->tasks = stats.pids.usage.value;
	manifest->memory = stats.memory.memory.usage.value;
	manifest->needed_memory +=
		manifest->tasks * BYTES_PER_TASK +
		cgroup_counter(&stats.memory.stat, stats.memory.v2 ? "shmem" : "total_shmem").value;
	for_each(pid, subject->processes)
		manifest->needed_memory += private_memory(*pid);

	uint64_t limit = memory_limit(dump->cgroup, &stats.memory);
	subject->largest = LIMITS_IN_AN_IMAGE * limit;
	if (manifest->needed_memory > limit &&
	    would_lose(
		    subject, err,
		    "with no memory shared between its processes or with other copies, it needs %" PRIu64
		    " MiB, so it might not be restored within its memory limit of %" PRIu64 " MiB",
		    MIB(manifest->needed_memory), MIB(limit)) < 0)
		return err->code;
	return dump->options->page_server ? 0 : claim(subject, manifest->needed_memory, err);
}

int size_check(struct subject *subject, bool is_complete, struct error *err)
{
	uint64_t size = image_size(subject->request->options.image_dir);

	return is_complete || size > subject->claimed ? claim(subject, size, err) : 0;
}
