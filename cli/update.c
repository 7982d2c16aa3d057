/* runcage update: changes the limits of a container. */

#include <fcntl.h>
#include <unistd.h>

#include "base/number.h"
#include "cli/command.h"
#include "runtime/lifecycle/lifecycle.h"
#include "sandbox/session/waiting.h"

struct update_options {
	const char *resources;
	const char *blkio_weight;
	const char *cpu_period, *cpu_quota, *cpu_burst, *cpu_share, *cpu_idle;
	const char *cpu_rt_period, *cpu_rt_runtime;
	const char *cpuset_cpus, *cpuset_mems;
	const char *memory, *memory_reservation, *memory_swap;
	const char *kernel_memory, *kernel_memory_tcp;
	const char *pids_limit;
	const char *l3_cache_schema, *mem_bw_schema;
};

#define TEXT(member, name, value, help) \
	OPTION(TEXT, struct update_options, member, name, 0, value, help)

static const struct option_spec options[] = {
	OPTION(TEXT, struct update_options, resources, "resources", 'r', "FILE",
	       "read linux.resources from this JSON file; - is standard input"),
	TEXT(memory, "memory", "SIZE", "memory limit; -1 for none"),
	TEXT(memory_swap, "memory-swap", "SIZE", "memory and swap together; -1 for no limit"),
	TEXT(memory_reservation, "memory-reservation", "SIZE", "memory that is reclaimed last"),
	TEXT(pids_limit, "pids-limit", "N", "most tasks; -1 for no limit"),
	TEXT(cpu_quota, "cpu-quota", "USEC", "CPU time in each period; -1 for no limit"),
	TEXT(cpu_period, "cpu-period", "USEC", "the length of that period"),
	TEXT(cpu_burst, "cpu-burst", "USEC", "unused quota that may be saved up"),
	TEXT(cpu_share, "cpu-share", "N", "weight beside other containers"),
	TEXT(cpu_idle, "cpu-idle", "0|1", "run only when a CPU would be idle"),
	TEXT(cpu_rt_runtime, "cpu-rt-runtime", "USEC", "real-time CPU time in each period"),
	TEXT(cpu_rt_period, "cpu-rt-period", "USEC", "the length of that period"),
	TEXT(cpuset_cpus, "cpuset-cpus", "LIST", "the CPUs to use"),
	TEXT(cpuset_mems, "cpuset-mems", "LIST", "the memory nodes to use"),
	TEXT(blkio_weight, "blkio-weight", "N", "weight for block I/O, from 10 to 1000"),
	TEXT(l3_cache_schema, "l3-cache-schema", "SCHEMA", "Intel RDT's share of the L3 cache"),
	TEXT(mem_bw_schema, "mem-bw-schema", "SCHEMA", "Intel RDT's share of memory bandwidth"),
	TEXT(kernel_memory, "kernel-memory", "SIZE", NULL),
	TEXT(kernel_memory_tcp, "kernel-memory-tcp", "SIZE", NULL),
	{},
};

enum amount {
	NUMBER,
	NUMBER_OR_NONE,
	SIZE_OR_NONE
};

static int parse_amount(const char *text, enum amount kind, int64_t *amount)
{
	if (kind != NUMBER && (text_is(text, "max") || text_is(text, "-1"))) {
		*amount = -1;
		return 0;
	}
	return kind == SIZE_OR_NONE ? parse_size(text, (uint64_t *)amount)
				    : parse_unsigned(text, INT64_MAX, (uint64_t *)amount);
}

static int read_limits(const struct update_options *given, struct oci_resources *to,
		       struct error *err)
{
	static const char *const expected[] = {"a whole number", "a whole number, or -1",
					       "a size such as 512M, or -1"};
	optional_i64 weight = {};
	const struct {
		const char *name, *text;
		/* An optional_i64, or for a NUMBER an optional_u64, which is laid out alike. */
		void *member;
		enum amount kind;
	} rows[] = {
		{"memory", given->memory, &to->memory.limit, SIZE_OR_NONE},
		{"memory-swap", given->memory_swap, &to->memory.swap, SIZE_OR_NONE},
		{"memory-reservation", given->memory_reservation, &to->memory.reservation,
		 SIZE_OR_NONE},
		{"kernel-memory", given->kernel_memory, &to->memory.kernel, SIZE_OR_NONE},
		{"kernel-memory-tcp", given->kernel_memory_tcp, &to->memory.kernel_tcp,
		 SIZE_OR_NONE},
		{"pids-limit", given->pids_limit, &to->pids.limit, NUMBER_OR_NONE},
		{"cpu-quota", given->cpu_quota, &to->cpu.quota, NUMBER_OR_NONE},
		{"cpu-idle", given->cpu_idle, &to->cpu.idle, NUMBER_OR_NONE},
		{"cpu-rt-runtime", given->cpu_rt_runtime, &to->cpu.realtime_runtime,
		 NUMBER_OR_NONE},
		{"cpu-period", given->cpu_period, &to->cpu.period},
		{"cpu-burst", given->cpu_burst, &to->cpu.burst},
		{"cpu-share", given->cpu_share, &to->cpu.shares},
		{"cpu-rt-period", given->cpu_rt_period, &to->cpu.realtime_period},
		{"blkio-weight", given->blkio_weight, &weight},
	};

	for_each_in_array(row, rows) {
		optional_i64 *limit = row->member;

		if (text_is_empty(row->text))
			continue;
		if (parse_amount(row->text, row->kind, &limit->value) < 0)
			return refuse(err, "--%s: \"%s\" is not %s", row->name, row->text,
				      expected[row->kind]);
		limit->set = true;
	}
	if (weight.value > 1000)
		return refuse(err, "--blkio-weight is at most 1000");
	if (weight.set)
		set_optional(to->block_io.weight, weight.value);
	return 0;
}

static int read_resources(struct arena *arena, const char *path, struct oci_resources *resources,
			  struct error *err)
{
	static const char name[] = "standard input";
	struct json *root;

	if (!text_is(path, "-"))
		return schema_read_file(arena, AT_FDCWD, path, &oci_resources_schema, resources,
					err);
	if (json_read_fd(arena, name, STDIN_FILENO, &root, err) < 0)
		return err->code;
	return schema_decode(arena, name, &oci_resources_schema, root, resources, err);
}

static int run_update(const struct invocation *call, struct error *err)
{
	const struct update_options *given = call->options;
	auto_container struct container container = NO_CONTAINER;
	struct oci_resources resources = {};

	if ((!text_is_empty(given->resources) &&
	     read_resources(call->arena, given->resources, &resources, err) < 0) ||
	    read_limits(given, &resources, err) < 0)
		return err->code;
	resources.cpu.cpus = given->cpuset_cpus ?: resources.cpu.cpus;
	resources.cpu.mems = given->cpuset_mems ?: resources.cpu.mems;

	if (open_named_container(call, LOCK_EXCLUSIVE, &container, err) < 0)
		return err->code;
	if ((given->l3_cache_schema || given->mem_bw_schema) &&
	    container_update_intel_rdt(&container, given->l3_cache_schema, given->mem_bw_schema,
				       err) < 0)
		return err->code;
	return container_update(&container, &resources, err)
		       ?: session_store_config(&container, err);
}

const struct command update_command = {
	.name = "update",
	TAKES_ONE_ID,
	.summary = "Change the limits of a container",
	.details = "What is not named stays as it is, and an option overrides the file.\n"
		   "The container's profile still holds.",
	.options = options,
	.options_size = sizeof(struct update_options),
	.run = run_update,
};
