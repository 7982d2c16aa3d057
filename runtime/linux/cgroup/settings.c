#include "runtime/linux/cgroup/settings.h"

#include <inttypes.h>

/* The settings so far, and the controller whose turn it is. */
struct translation {
	struct arena *arena;
	const struct cgroup *cgroup;
	const struct oci_resources *resources;
	cgroup_settings *settings;
	const struct cgroup_directory *directory;
	const char *limit;
	bool v2;
};

/* `controller` is its name on v1, and `limit` what `unenforced` calls its limits. */
static struct translation *turn_to(struct translation *to, const char *controller,
				   const char *limit)
{
	to->directory = cgroup_find(to->cgroup, controller);
	to->v2 = to->directory ? cgroup_is_v2(to->directory) : to->cgroup->layout == CGROUP_UNIFIED;
	to->limit = limit;
	return to;
}

static struct cgroup_setting *add(struct translation *to, const char *file, const char *value)
{
	struct cgroup_setting *setting = array_push(to->arena, to->settings);

	*setting = (struct cgroup_setting){to->directory, to->limit, file, value};
	return setting;
}

static struct cgroup_setting *add_number(struct translation *to, const char *file, uint64_t number)
{
	return add(to, file, arena_printf(to->arena, "%" PRIu64, number));
}

/* A negative limit is none. */
static struct cgroup_setting *add_limit(struct translation *to, const char *file, int64_t limit)
{
	if (limit >= 0)
		return add_number(to, file, limit);
	struct cgroup_setting *setting = add(to, file, to->v2 ? "max" : "-1");
	setting->flags = SETTING_OPTIONAL;
	return setting;
}

/* For what tunes v1 and restricts nothing. */
static void ignore_on_v2(bool asked, const char *field)
{
	if (asked)
		warning("linux.resources.%s is ignored: cgroup v2 has no such setting", field);
}

/* OCI counts memory and swap together, as v1 does. v2 counts the swap alone. */
static int translate_swap(struct translation *to, struct error *err)
{
	int64_t limit = to->resources->memory.limit.value, swap = to->resources->memory.swap.value;
	const char *file = to->v2 ? "memory.swap.max" : "memory.memsw.limit_in_bytes";

	if (swap == 0 && limit >= 0)
		return 0;
	if (swap > 0 && limit == 0)
		return refuse(err, "linux.resources.memory.swap needs a memory limit");
	if (swap > 0 && swap < limit)
		return refuse(err,
			      "linux.resources.memory.swap counts memory too, so %" PRId64
			      " cannot be less than the limit of %" PRId64,
			      swap, limit);
	int64_t value = swap <= 0 ? -1 : to->v2 && limit > 0 ? swap - limit : swap;
	add_limit(to, file, value)->flags |= SETTING_SWAP | (swap == limit ? SETTING_NO_SWAP : 0);
	return 0;
}

static int translate_memory(struct translation *to, struct error *err)
{
	const struct oci_memory *memory = &to->resources->memory;
	/* Engines write -1 for "not set". */
	bool has_swappiness = memory->swappiness.set && memory->swappiness.value != UINT64_MAX;

	if (memory->limit.value < -1 || memory->swap.value < -1 || memory->reservation.value < -1)
		return refuse(err, "linux.resources.memory: a limit is a size, or -1 for none");
	if (has_swappiness && memory->swappiness.value > 100)
		return refuse(err, "linux.resources.memory.swappiness is at most 100");
	if (memory->kernel.value > 0)
		warning("linux.resources.memory.kernel is ignored: the memory limit covers it");
	if (memory->limit.value)
		add_limit(to, to->v2 ? "memory.max" : "memory.limit_in_bytes", memory->limit.value);
	if (memory->reservation.value)
		add_limit(to, to->v2 ? "memory.low" : "memory.soft_limit_in_bytes",
			  memory->reservation.value);
	if (to->v2) {
		ignore_on_v2(memory->kernel_tcp.value > 0, "memory.kernelTCP");
		ignore_on_v2(has_swappiness, "memory.swappiness");
		ignore_on_v2(memory->disable_oom_killer.value, "memory.disableOOMKiller");
		return translate_swap(to, err);
	}
	if (memory->kernel_tcp.value)
		add_limit(to, "memory.kmem.tcp.limit_in_bytes", memory->kernel_tcp.value);
	if (has_swappiness)
		add_number(to, "memory.swappiness", memory->swappiness.value);
	if (memory->disable_oom_killer.value)
		add(to, "memory.oom_control", "1");
	return translate_swap(to, err);
}

static int translate_cpu(struct translation *to, struct error *err)
{
	const struct oci_cpu *cpu = &to->resources->cpu;
	uint64_t shares = cpu->shares.value, period = cpu->period.value;
	int64_t quota = cpu->quota.value;

	/* The kernel would take the nearest without a word. */
	if (!to->v2 && (shares == 1 || shares > 262144))
		return refuse(err, "linux.resources.cpu.shares must be from 2 to 262144");
	if (shares)
		add_number(to, to->v2 ? "cpu.weight" : "cpu.shares",
			   to->v2 ? cgroup_weight_from_shares(shares) : shares);
	if (to->v2 && (quota || period)) {
		const char *most = quota > 0 ? arena_printf(to->arena, "%" PRId64, quota) : "max";
		const char *value =
			arena_printf(to->arena, "%s %" PRIu64, most, period ?: DEFAULT_CPU_PERIOD);
		add(to, "cpu.max", value)->flags = quota > 0 ? 0 : SETTING_OPTIONAL;
	}
	if (!to->v2 && period)
		add_number(to, "cpu.cfs_period_us", period)->flags = SETTING_OPTIONAL;
	if (!to->v2 && quota)
		add_limit(to, "cpu.cfs_quota_us", quota);
	if (cpu->burst.set)
		add_number(to, to->v2 ? "cpu.max.burst" : "cpu.cfs_burst_us", cpu->burst.value)
			->flags = cpu->burst.value ? 0 : SETTING_OPTIONAL;
	if (cpu->realtime_period.value)
		add_number(to, "cpu.rt_period_us", cpu->realtime_period.value);
	if (cpu->realtime_runtime.value)
		add_limit(to, "cpu.rt_runtime_us", cpu->realtime_runtime.value);
	if (cpu->idle.set)
		add(to, "cpu.idle", arena_printf(to->arena, "%" PRId64, cpu->idle.value))->flags =
			cpu->idle.value ? 0 : SETTING_OPTIONAL;
	return 0;
}

/* `device` is "MAJOR:MINOR ", or "" for all. Which file exists depends on the I/O scheduler. */
static void add_io_weight(struct translation *to, const char *device, unsigned weight,
			  unsigned leaf_weight)
{
	const char *suffix = *device && !to->v2 ? "_device" : "";

	if (weight) {
		const char *value = arena_printf(to->arena, "%s%u", device, weight);
		const char *prefix = to->v2 ? "io" : "blkio";
		/* From 10..1000 onto 1..10000. */
		unsigned scaled = weight <= 10 ? 1 : 1 + (weight - 10) * 9999 / 990;
		struct cgroup_setting *setting =
			add(to, arena_printf(to->arena, "%s.bfq.weight%s", prefix, suffix), value);
		setting->other_file = arena_printf(to->arena, "%s.weight%s", prefix, suffix);
		setting->other_value =
			to->v2 ? arena_printf(to->arena, "%s%u", device, scaled) : value;
	}
	if (to->v2)
		ignore_on_v2(leaf_weight, "blockIO.leafWeight");
	else if (leaf_weight)
		add(to, arena_printf(to->arena, "blkio.leaf_weight%s", suffix),
		    arena_printf(to->arena, "%s%u", device, leaf_weight));
}

static const char *device_prefix(struct translation *to, int64_t major, int64_t minor)
{
	return arena_printf(to->arena, "%" PRId64 ":%" PRId64 " ", major, minor);
}

static void translate_io(struct translation *to)
{
	const struct oci_block_io *io = &to->resources->block_io;
	const struct {
		const oci_throttle_list *devices;
		const char *v1_file, *v2_key;
	} throttles[] = {
		{&io->throttle_read_bps_device, "blkio.throttle.read_bps_device", "rbps="},
		{&io->throttle_write_bps_device, "blkio.throttle.write_bps_device", "wbps="},
		{&io->throttle_read_iops_device, "blkio.throttle.read_iops_device", "riops="},
		{&io->throttle_write_iops_device, "blkio.throttle.write_iops_device", "wiops="},
	};

	add_io_weight(to, "", io->weight.value, io->leaf_weight.value);
	for_each(device, io->weight_device)
		add_io_weight(to, device_prefix(to, device->major, device->minor),
			      device->weight.value, device->leaf_weight.value);
	for_each_in_array(throttle, throttles)
		for_each(device, *throttle->devices) {
			const char *rate =
				to->v2 && device->rate == 0
					? "max"
					: arena_printf(to->arena, "%" PRIu64, device->rate);
			add(to, to->v2 ? "io.max" : throttle->v1_file,
			    arena_printf(to->arena, "%s%s%s",
					 device_prefix(to, device->major, device->minor),
					 to->v2 ? throttle->v2_key : "", rate));
		}
}

static int translate_hugetlb(struct translation *to, struct error *err)
{
	const char *name = to->v2 ? "max" : "limit_in_bytes";

	for_each(pages, to->resources->hugepage_limits) {
		const char *size = pages->page_size ?: "";
		if (!*size || size[strspn(size, "0123456789KMGB")])
			return refuse(
				err,
				"linux.resources.hugepageLimits: \"%s\" is no page size such as 2MB",
				size);
		add_number(to, arena_printf(to->arena, "hugetlb.%s.%s", size, name), pages->limit);
		/* So that mmap() fails, and not the first touch of a page. */
		add_number(to, arena_printf(to->arena, "hugetlb.%s.rsvd.%s", size, name),
			   pages->limit)
			->flags = SETTING_OPTIONAL;
	}
	return 0;
}

static void translate_rdma(struct translation *to)
{
	for_each(device, to->resources->rdma) {
		const struct oci_rdma_value *most = &device->value;
		if (most->hca_handles.set)
			add(to, "rdma.max",
			    arena_printf(to->arena, "%s hca_handle=%u", device->key,
					 most->hca_handles.value));
		if (most->hca_objects.set)
			add(to, "rdma.max",
			    arena_printf(to->arena, "%s hca_object=%u", device->key,
					 most->hca_objects.value));
	}
}

static int translate_unified(struct translation *to, const struct string_pair *entry,
			     struct error *err)
{
	/* These would move or kill processes, the host's too. */
	static const char *const actions[] = {"cgroup.procs", "cgroup.threads", "cgroup.kill"};
	const char *key = entry->key, *dot = strchr(key, '.');

	if (!dot || dot == key || strchr(key, '/'))
		return refuse(err, "linux.resources.unified: \"%s\" is not CONTROLLER.PARAMETER",
			      key);
	for_each_in_array(action, actions)
		if (text_is(key, *action))
			return refuse(err, "linux.resources.unified: %s is no setting", key);
	to->limit = arena_copy(to->arena, key, dot - key);
	if (text_is(to->limit, "cpu"))
		to->limit = "cpus";
	/* The kernel takes one line a write. An empty one clears a cpuset. */
	char *rest = arena_string(to->arena, entry->value ?: "");
	do {
		const char *line = strsep(&rest, "\n");
		add(to, key, *line ? line : "\n")->flags =
			text_after(key, "memory.swap.") ? SETTING_SWAP : 0;
	} while (!text_is_empty(rest));
	return 0;
}

int cgroup_translate(struct arena *arena, const struct cgroup *cgroup,
		     const struct oci_resources *resources, cgroup_settings *settings,
		     struct error *err)
{
	struct translation to = {arena, cgroup, resources, settings};
	int64_t pids = resources->pids.limit.value;

	turn_to(&to, "pids", "pids");
	if (pids > 0)
		add_number(&to, "pids.max", pids);
	else if (pids < 0)
		add(&to, "pids.max", "max")->flags = SETTING_OPTIONAL;
	if (translate_memory(turn_to(&to, "memory", "memory"), err) < 0 ||
	    translate_cpu(turn_to(&to, "cpu", "cpus"), err) < 0)
		return err->code;

	turn_to(&to, "cpuset", "cpuset");
	if (!text_is_empty(resources->cpu.cpus))
		add(&to, "cpuset.cpus", resources->cpu.cpus);
	if (!text_is_empty(resources->cpu.mems))
		add(&to, "cpuset.mems", resources->cpu.mems);
	translate_io(turn_to(&to, "blkio", "io"));
	if (translate_hugetlb(turn_to(&to, "hugetlb", "hugetlb"), err) < 0)
		return err->code;

	turn_to(&to, "net_cls", "network");
	if (resources->network.class_id.value)
		add_number(&to, "net_cls.classid", resources->network.class_id.value);
	turn_to(&to, "net_prio", "network");
	for_each(interface, resources->network.priorities)
		add(&to, "net_prio.ifpriomap",
		    arena_printf(arena, "%s %u", interface->name ?: "", interface->priority));
	translate_rdma(turn_to(&to, "rdma", "rdma"));

	if (resources->unified.count > 0 && cgroup->layout != CGROUP_UNIFIED)
		return refuse(err, "linux.resources.unified needs cgroup v2, and this host has v1");
	to.directory = cgroup_find_v2(cgroup);
	for_each(entry, resources->unified)
		if (translate_unified(&to, entry, err) < 0)
			return err->code;
	return 0;
}
