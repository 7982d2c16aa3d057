#include <linux/ioprio.h>
#include <stdlib.h>

#include "base/number.h"
#include "runtime/plan/names.h"
#include "runtime/plan/plan.h"

/* The specification wants a warning, not an error, for a capability that cannot be given. */
static uint64_t capability_mask(struct arena *arena, const string_list *names, uint64_t grantable,
				string_list *left_out)
{
	uint64_t mask = 0;

	for_each(name, *names) {
		int number = capability_number(*name);
		if (number >= 0 && grantable & 1ULL << number)
			mask |= 1ULL << number;
		else if (left_out->count < 64 && !string_list_has(left_out, *name))
			*array_push(arena, left_out) = *name;
	}
	return mask;
}

static void plan_capabilities(struct arena *arena, const struct oci_capabilities *asked,
			      uint64_t grantable, struct capability_sets *sets)
{
	string_list left_out = {};

	sets->bounding = capability_mask(arena, &asked->bounding, grantable, &left_out);
	sets->effective = capability_mask(arena, &asked->effective, grantable, &left_out);
	sets->inheritable = capability_mask(arena, &asked->inheritable, grantable, &left_out);
	sets->permitted = capability_mask(arena, &asked->permitted, grantable, &left_out);
	/* The kernel takes no others, and many configs list them all the same. */
	sets->ambient = capability_mask(arena, &asked->ambient, grantable, &left_out) &
			sets->permitted & sets->inheritable;
	for_each(name, left_out)
		warning("process.capabilities: %s is left out: this host cannot give it", *name);
	for (uint64_t extra = sets->effective & ~sets->permitted; extra; extra &= extra - 1)
		warning("process.capabilities.effective: %s is left out: it is not permitted",
			known_capabilities[__builtin_ctzll(extra)]);
	sets->effective &= sets->permitted;
}

static int plan_priorities(const struct oci_process *process, struct process_plan *plan,
			   struct error *err)
{
	const struct oci_scheduler *cpu = process->scheduler;
	const struct oci_io_priority *io = process->io_priority;

	if (cpu) {
		plan->scheduler_policy = named_value_of(
			scheduler_policy_names, "process.scheduler.policy", cpu->policy, err);
		if (plan->scheduler_policy < 0)
			return err->code;
		plan->scheduler_flags = named_flags_of(scheduler_flag_names,
						       "process.scheduler.flags", &cpu->flags, err);
		if (plan->scheduler_flags < 0)
			return err->code;
	}
	if (io) {
		int class =
			named_value_of(io_class_names, "process.ioPriority.class", io->class, err);
		if (class < 0)
			return class;
		plan->io_priority = class << IOPRIO_CLASS_SHIFT | io->priority;
	}
	return 0;
}

static int plan_cpus(const char *field, const char *list, cpu_set_t *cpus, struct error *err)
{
	if (!text_is_empty(list) && parse_bit_list(list, (unsigned long *)cpus, CPU_SETSIZE) < 0)
		return refuse(err, "process.execCPUAffinity.%s: \"%s\" is not a list such as 0-3,7",
			      field, list);
	return 0;
}

/* For pointers into one list: by the entry's name, and then by its place. */
static int compare_entries(const void *one, const void *other)
{
	const char **first = *(const char **const *)one, **second = *(const char **const *)other;

	return strncmp(*first, *second, strcspn(*first, "=") + 1)
		       ?: (first > second) - (first < second);
}

/* A name keeps its first place and its last value. An image could choose names that hash alike. */
static string_list without_repeats(struct arena *arena, const string_list *entries)
{
	size_t count = entries->count;
	const char **copy = arena_alloc(arena, count, sizeof(*copy));
	const char ***sorted = arena_alloc(arena, count, sizeof(*sorted));
	string_list unique = {copy, 0, count};

	for (size_t i = 0; i < count; i++) {
		copy[i] = entries->items[i];
		sorted[i] = &copy[i];
	}
	qsort(sorted, count, sizeof(*sorted), compare_entries);
	for (size_t i = count; i-- > 1;) {
		if (strncmp(*sorted[i - 1], *sorted[i], strcspn(*sorted[i], "=") + 1) != 0)
			continue;
		*sorted[i - 1] = *sorted[i];
		*sorted[i] = NULL;
	}
	for (size_t i = 0; i < count; i++)
		if (copy[i])
			copy[unique.count++] = copy[i];
	return unique;
}

int plan_process(struct arena *arena, const struct oci_process *process,
		 const struct plan_options *options, struct process_plan *plan, struct error *err)
{
	const struct oci_cpu_affinity *affinity = &process->exec_cpu_affinity;

	*plan = (struct process_plan){process, without_repeats(arena, &process->env)};
	if (process->capabilities)
		plan_capabilities(arena, process->capabilities, options->grantable_capabilities,
				  &plan->capabilities);
	for_each(asked, process->rlimits) {
		int resource = named_value_of(rlimit_names, "process.rlimits", asked->type, err);
		if (resource < 0)
			return resource;
		*array_push(arena, &plan->rlimits) =
			(struct rlimit_step){asked->type, resource, {asked->soft, asked->hard}};
	}
	if (plan_priorities(process, plan, err) < 0 ||
	    plan_cpus("initial", affinity->initial, &plan->initial_cpus, err) < 0 ||
	    plan_cpus("final", affinity->final, &plan->final_cpus, err) < 0)
		return -EINVAL;
	return 0;
}
