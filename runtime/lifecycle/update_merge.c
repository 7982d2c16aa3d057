/* What the resources are after an update. As for runc, 0 mostly means "leave it as it is". */
#include "base/text.h"
#include "runtime/lifecycle/update.h"

#define take_if_nonzero(field) \
	(present->field = update->field.value ? update->field : present->field)
#define take_if_set(field) (present->field = update->field.set ? update->field : present->field)

/* Each `new` item of `from` replaces the `old` one of `into` for which `is_same` holds. */
#define merge_list(arena, into, from, is_same)                      \
	for_each(new, *(from)) {                                    \
		__auto_type old = (into)->items;                    \
		size_t left = (into)->count;                        \
		for (; left > 0 && !(is_same); left--)              \
			old++;                                      \
		*(left > 0 ? old : array_push(arena, into)) = *new; \
	}

void resources_complete(struct oci_resources *update, const struct oci_resources *present)
{
	struct oci_memory *memory = &update->memory;
	struct oci_cpu *cpu = &update->cpu;

	if (memory->limit.value < 0 && !memory->swap.value)
		set_optional(memory->swap, -1);
	if (memory->limit.value && !memory->swap.value)
		memory->swap = present->memory.swap;
	if (memory->swap.value && !memory->limit.value)
		memory->limit = present->memory.limit;
	if (!memory->check_before_update.set)
		memory->check_before_update = present->memory.check_before_update;
	if (cpu->quota.value && !cpu->period.value)
		cpu->period = present->cpu.period;
	if (cpu->period.value && !cpu->quota.value)
		cpu->quota = present->cpu.quota;
}

static void merge_memory(struct oci_memory *present, const struct oci_memory *update)
{
	take_if_nonzero(limit);
	take_if_nonzero(reservation);
	take_if_nonzero(swap);
	take_if_nonzero(kernel_tcp);
	take_if_nonzero(disable_oom_killer);
	take_if_set(swappiness);
	take_if_set(check_before_update);
}

static void merge_cpu(struct oci_cpu *present, const struct oci_cpu *update)
{
	take_if_nonzero(shares);
	take_if_nonzero(quota);
	take_if_nonzero(period);
	take_if_nonzero(realtime_runtime);
	take_if_nonzero(realtime_period);
	take_if_set(burst);
	take_if_set(idle);
	if (!text_is_empty(update->cpus))
		present->cpus = update->cpus;
	if (!text_is_empty(update->mems))
		present->mems = update->mems;
}

static void merge_throttles(struct arena *arena, oci_throttle_list *present,
			    const oci_throttle_list *update)
{
	merge_list(arena, present, update, old->major == new->major && old->minor == new->minor);
}

static void merge_block_io(struct arena *arena, struct oci_block_io *present,
			   const struct oci_block_io *update)
{
	take_if_nonzero(weight);
	take_if_nonzero(leaf_weight);
	merge_list(arena, &present->weight_device, &update->weight_device,
		   old->major == new->major && old->minor == new->minor);
	merge_throttles(arena, &present->throttle_read_bps_device,
			&update->throttle_read_bps_device);
	merge_throttles(arena, &present->throttle_write_bps_device,
			&update->throttle_write_bps_device);
	merge_throttles(arena, &present->throttle_read_iops_device,
			&update->throttle_read_iops_device);
	merge_throttles(arena, &present->throttle_write_iops_device,
			&update->throttle_write_iops_device);
}

void resources_merge(struct arena *arena, struct oci_resources *present,
		     const struct oci_resources *update)
{
	merge_memory(&present->memory, &update->memory);
	merge_cpu(&present->cpu, &update->cpu);
	merge_block_io(arena, &present->block_io, &update->block_io);
	take_if_nonzero(pids.limit);
	take_if_nonzero(network.class_id);
	merge_list(arena, &present->network.priorities, &update->network.priorities,
		   text_is(old->name, new->name));
	merge_list(arena, &present->hugepage_limits, &update->hugepage_limits,
		   text_is(old->page_size, new->page_size));
	merge_list(arena, &present->rdma, &update->rdma, text_is(old->key, new->key));
	for_each(entry, update->unified)
		string_map_set(arena, &present->unified, entry->key, entry->value);
}
