/* What the resources are after an update. As for runc, 0 mostly means "leave it as it is". */
#include "base/text.h"
#include "runtime/lifecycle/lifecycle.h"

#define take_if_nonzero(field) \
	(present->field = update->field.value ? update->field : present->field)
#define take_if_set(field) (present->field = update->field.set ? update->field : present->field)

/* Each `new` item of the update's list replaces the `old` one for which `is_same` holds. */
#define merge_list(list, is_same)                                             \
	for_each(new, update->list) {                                         \
		__auto_type old = present->list.items;                        \
		size_t left = present->list.count;                            \
		for (; left > 0 && !(is_same); left--)                        \
			old++;                                                \
		*(left > 0 ? old : array_push(arena, &present->list)) = *new; \
	}
#define merge_by_device(list) merge_list(list, old->major == new->major && old->minor == new->minor)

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

void resources_merge(struct arena *arena, struct oci_resources *present,
		     const struct oci_resources *update)
{
	take_if_nonzero(memory.limit);
	take_if_nonzero(memory.reservation);
	take_if_nonzero(memory.swap);
	take_if_nonzero(memory.kernel_tcp);
	take_if_nonzero(memory.disable_oom_killer);
	take_if_set(memory.swappiness);
	take_if_set(memory.check_before_update);

	take_if_nonzero(cpu.shares);
	take_if_nonzero(cpu.quota);
	take_if_nonzero(cpu.period);
	take_if_nonzero(cpu.realtime_runtime);
	take_if_nonzero(cpu.realtime_period);
	take_if_set(cpu.burst);
	take_if_set(cpu.idle);
	if (!text_is_empty(update->cpu.cpus))
		present->cpu.cpus = update->cpu.cpus;
	if (!text_is_empty(update->cpu.mems))
		present->cpu.mems = update->cpu.mems;

	take_if_nonzero(block_io.weight);
	take_if_nonzero(block_io.leaf_weight);
	merge_by_device(block_io.weight_device);
	merge_by_device(block_io.throttle_read_bps_device);
	merge_by_device(block_io.throttle_write_bps_device);
	merge_by_device(block_io.throttle_read_iops_device);
	merge_by_device(block_io.throttle_write_iops_device);

	take_if_nonzero(pids.limit);
	take_if_nonzero(network.class_id);
	merge_list(network.priorities, text_is(old->name, new->name));
	merge_list(hugepage_limits, text_is(old->page_size, new->page_size));
	merge_list(rdma, text_is(old->key, new->key));
	for_each(entry, update->unified)
		string_map_set(arena, &present->unified, entry->key, entry->value);
}
