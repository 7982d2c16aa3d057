/*
 * Sees executions and connections from the kernel's side, by the container's v2 cgroup. It leaves
 * nothing in the container, and so lasts across a dump and a restore. It needs the host's root.
 */
#include <string.h>
#include <sys/param.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "runtime/monitor/audit/audit.h"

#define EXECUTIONS_RING_SIZE (512 << 10)
#define DESTINATIONS_RING_SIZE (64 << 10)
#define RECORDS_AT_A_TIME 256

/* Where the kernel's struct pt_regs has the stack pointer. */
#ifdef __x86_64__
#define STACK_POINTER_AT (19 * 8)
#else
#define STACK_POINTER_AT (31 * 8)
#endif

/* Two areas of equal size follow: the arguments before the last, and the last. */
struct execution_record {
	uint64_t count;
	uint64_t front_size;
	/* With its NUL, or negative. Older kernels give 0 for an empty one. */
	int64_t last_size;
	char name[16];
	char areas[];
};
#define RECORD_AT(member) offsetof(struct execution_record, member)

/* Room in the ring is reserved in constant sizes, and the smallest that fits is taken. */
static const int area_sizes[] = {256, 4096, MAX_ARGUMENT_BYTES};

/* The words of the new stack that are copied to the program's own, and where they go. */
enum {
	ARGUMENT_COUNT = -16,
	FIRST_ARGUMENT = -8,
	LAST_ARGUMENT = -40,
	FIRST_VARIABLE = -24,
};

struct destination_record {
	uint32_t address[4];
	uint32_t port;
	uint32_t family;
	uint32_t type;
	uint32_t is_bind;
};
#define DESTINATION_AT(member) \
	((int)offsetof(struct destination_record, member) - (int)sizeof(struct destination_record))
#define CALL_AT(member) offsetof(struct bpf_sock_addr, member)

// clang-format off

/*
 * The new program has not run yet, so its stack is as the kernel laid it out: argc, argv, NULL and
 * the environment. Leaves argv[0] in r7, and the distances from there to the last argument in r8,
 * and to the environment in r9. With no environment, r9 is huge.
 */
static void emit_find_arguments(struct bpf_program *program, int cgroup_map)
{
	EMIT(program,
	     INSN_MAP(BPF_REG_1, cgroup_map),
	     INSN_SET(BPF_REG_2, 0),
	     INSN_CALL(current_task_under_cgroup),
	     INSN_RETURN_UNLESS(BPF_JEQ, BPF_REG_0, 1),

	     INSN_CALL(get_current_task_btf),
	     INSN_COPY(BPF_REG_1, BPF_REG_0),
	     INSN_CALL(task_pt_regs),
	     INSN_LOAD(BPF_DW, BPF_REG_6, BPF_REG_0, STACK_POINTER_AT),

	     INSN_ON_STACK(BPF_REG_1, ARGUMENT_COUNT),
	     INSN_SET(BPF_REG_2, 16),
	     INSN_COPY(BPF_REG_3, BPF_REG_6),
	     INSN_CALL(probe_read_user),

	     INSN_ON_STACK(BPF_REG_1, LAST_ARGUMENT),
	     INSN_SET(BPF_REG_2, 24),
	     INSN_LOAD(BPF_DW, BPF_REG_3, BPF_REG_10, ARGUMENT_COUNT),
	     INSN_APPLY(BPF_LSH, BPF_REG_3, 3),
	     INSN_COMBINE(BPF_ADD, BPF_REG_3, BPF_REG_6),
	     INSN_CALL(probe_read_user),

	     INSN_LOAD(BPF_DW, BPF_REG_7, BPF_REG_10, FIRST_ARGUMENT),
	     INSN_LOAD(BPF_DW, BPF_REG_8, BPF_REG_10, LAST_ARGUMENT),
	     INSN_COMBINE(BPF_SUB, BPF_REG_8, BPF_REG_7),
	     INSN_LOAD(BPF_DW, BPF_REG_9, BPF_REG_10, FIRST_VARIABLE),
	     INSN_COMBINE(BPF_SUB, BPF_REG_9, BPF_REG_7));
}

static void emit_record_execution(struct bpf_program *program, const struct bpf_trace *trace, int area)
{
	EMIT(program,
	     INSN_MAP(BPF_REG_1, trace->ring.fd),
	     INSN_SET(BPF_REG_2, RECORD_AT(areas) + 2 * area),
	     INSN_SET(BPF_REG_3, 0),
	     INSN_CALL(ringbuf_reserve),
	     INSN_LOSE_UNLESS(BPF_JNE, BPF_REG_0, 0, trace),
	     INSN_COPY(BPF_REG_6, BPF_REG_0),

	     INSN_LOAD(BPF_DW, BPF_REG_1, BPF_REG_10, ARGUMENT_COUNT),
	     INSN_STORE(BPF_DW, BPF_REG_6, RECORD_AT(count), BPF_REG_1),
	     INSN_STORE(BPF_DW, BPF_REG_6, RECORD_AT(front_size), BPF_REG_8),
	     INSN_OFFSET(BPF_REG_1, BPF_REG_6, RECORD_AT(name)),
	     INSN_SET(BPF_REG_2, RECORD_AT(areas) - RECORD_AT(name)),
	     INSN_CALL(get_current_comm),

	     INSN_OFFSET(BPF_REG_1, BPF_REG_6, RECORD_AT(areas)),
	     INSN_COPY(BPF_REG_2, BPF_REG_8),
	     INSN_SKIP_IF(BPF_JLE, BPF_REG_2, area, 1),
	     INSN_SET(BPF_REG_2, area),
	     INSN_COPY(BPF_REG_3, BPF_REG_7),
	     INSN_CALL(probe_read_user),

	     INSN_OFFSET(BPF_REG_1, BPF_REG_6, RECORD_AT(areas) + area),
	     INSN_SET(BPF_REG_2, area),
	     INSN_LOAD(BPF_DW, BPF_REG_3, BPF_REG_10, LAST_ARGUMENT),
	     INSN_CALL(probe_read_user_str),
	     INSN_STORE(BPF_DW, BPF_REG_6, RECORD_AT(last_size), BPF_REG_0),

	     INSN_COPY(BPF_REG_1, BPF_REG_6),
	     INSN_SET(BPF_REG_2, 0),
	     INSN_CALL(ringbuf_submit),
	     INSN_RETURN);
}

/* The container's talk with itself is left out here, since it may be a flood. */
static void emit_record_destination(struct bpf_program *program, const struct bpf_trace *trace, bool v6)
{
	if (v6)
		EMIT(program,
		     INSN_LOAD(BPF_W, BPF_REG_2, BPF_REG_1, CALL_AT(user_ip6[3])),
		     INSN_STORE(BPF_W, BPF_REG_10, DESTINATION_AT(address[3]), BPF_REG_2),
		     INSN_APPLY(BPF_XOR, BPF_REG_2, htonl(1)));
	else
		EMIT(program,
		     INSN_LOAD(BPF_W, BPF_REG_2, BPF_REG_1, CALL_AT(user_ip4)),
		     INSN_STORE(BPF_W, BPF_REG_10, DESTINATION_AT(address[0]), BPF_REG_2),
		     INSN_APPLY(BPF_AND, BPF_REG_2, htonl(0xffc00000)),
		     INSN_APPLY(BPF_XOR, BPF_REG_2, htonl(0x7f000000)));
	for (int i = 0; v6 && i < 3; i++)
		EMIT(program,
		     INSN_LOAD(BPF_W, BPF_REG_3, BPF_REG_1, CALL_AT(user_ip6) + 4 * i),
		     INSN_STORE(BPF_W, BPF_REG_10, DESTINATION_AT(address) + 4 * i, BPF_REG_3),
		     INSN_COMBINE(BPF_OR, BPF_REG_2, BPF_REG_3));
	EMIT(program,
	     INSN_RETURN_UNLESS(BPF_JNE, BPF_REG_2, 0),
	     INSN_LOAD(BPF_W, BPF_REG_2, BPF_REG_1, CALL_AT(user_port)),
	     INSN_STORE(BPF_W, BPF_REG_10, DESTINATION_AT(port), BPF_REG_2),
	     INSN_SET(BPF_REG_2, v6 ? AF_INET6 : AF_INET),
	     INSN_STORE(BPF_W, BPF_REG_10, DESTINATION_AT(family), BPF_REG_2),
	     INSN_LOAD(BPF_W, BPF_REG_2, BPF_REG_1, CALL_AT(type)),
	     INSN_STORE(BPF_W, BPF_REG_10, DESTINATION_AT(type), BPF_REG_2),
	     INSN_REPORT((int)sizeof(struct destination_record), trace));
}

// clang-format on

static int trace_executions(struct bpf_trace *trace, int cgroup)
{
	struct bpf_program program = {};
	auto_close int map = bpf_cgroup_map(cgroup);
	int result = map < 0 ? map : bpf_trace_open(EXECUTIONS_RING_SIZE, trace);
	if (result < 0)
		return result;

	emit_find_arguments(&program, map);
	for_each_in_array(area, area_sizes) {
		size_t test = program.count;

		if (*area < MAX_ARGUMENT_BYTES)
			EMIT(&program, INSN_SKIP_IF(BPF_JGE, BPF_REG_9, *area, 0));
		emit_record_execution(&program, trace, *area);
		if (*area < MAX_ARGUMENT_BYTES)
			program.code[test].off = (short)(program.count - test - 1);
	}
	return bpf_trace_tracepoint(trace, "sched_process_exec", program.code, program.count);
}

/* Only a dry run wants to know of a server, which a loopback-only profile would cut off. */
static int trace_destinations(struct bpf_trace *trace, int cgroup, bool with_binds)
{
	static const struct {
		enum bpf_attach_type type;
		bool v6, is_bind;
	} hooks[] = {
		{BPF_CGROUP_INET4_CONNECT},	      {BPF_CGROUP_UDP4_SENDMSG},
		{BPF_CGROUP_INET6_CONNECT, true},     {BPF_CGROUP_UDP6_SENDMSG, true},
		{BPF_CGROUP_INET4_BIND, false, true}, {BPF_CGROUP_INET6_BIND, true, true},
	};
	int result = bpf_trace_open(DESTINATIONS_RING_SIZE, trace);

	for_each_in_array(hook, hooks) {
		struct bpf_program program = {};

		EMIT(&program, INSN_SET(BPF_REG_2, 0));
		for (int at = DESTINATION_AT(address); at < 0; at += 8)
			EMIT(&program, INSN_STORE(BPF_DW, BPF_REG_10, at, BPF_REG_2));
		EMIT(&program, INSN_SET(BPF_REG_2, hook->is_bind),
		     INSN_STORE(BPF_W, BPF_REG_10, DESTINATION_AT(is_bind), BPF_REG_2));
		emit_record_destination(&program, trace, hook->v6);
		if (result == 0 && (with_binds || !hook->is_bind))
			result = bpf_trace_addresses(trace, cgroup, hook->type, program.code,
						     program.count);
	}
	return result;
}

void *tracer_open(void *context)
{
	struct audit *audit = context;
	struct error *err = &audit->tracer_failure;
	const struct cgroup_directory *cgroup = cgroup_find_v2(&audit->container->record.cgroup);
	auto_close int folder = open_at(AT_FDCWD, cgroup->path, O_RDONLY | O_DIRECTORY);
	int result = folder < 0 ? folder : trace_executions(&audit->executions, folder);

	bool is_dry_run = audit->container->profile->unenforced;

	if (result < 0)
		fail(err, result, "trace executions (the kernel needs BPF events and BTF)");
	else if ((result = trace_destinations(&audit->destinations, folder, is_dry_run)) < 0)
		fail(err, result, "trace connections");
	return NULL;
}

static void read_arguments(struct arena *arena, const struct execution_record *record, size_t area,
			   struct execution *execution)
{
	size_t front = MIN(record->front_size, area);

	/* The stack of a 32-bit program reads as nonsense. */
	if (record->count == 0 || record->count > INT32_MAX || record->last_size < 0) {
		execution->truncated = true;
		return;
	}
	for (size_t at = 0, size; at < front; at += size + 1) {
		size = strnlen(record->areas + at, front - at);
		*array_push(arena, &execution->arguments) =
			arena_copy(arena, record->areas + at, size);
	}
	*array_push(arena, &execution->arguments) = record->areas + area;
	execution->truncated = record->front_size > area || (size_t)record->last_size == area;
}

static bool take_execution(struct audit *audit)
{
	static union {
		struct execution_record record;
		char bytes[RECORD_AT(areas) + 2 * MAX_ARGUMENT_BYTES];
	} taken;
	auto_arena struct arena arena = {};
	struct execution execution = {.name = taken.record.name};
	size_t size = bpf_ring_take(&audit->executions.ring, &taken, sizeof(taken));

	if (size == 0)
		return false;
	read_arguments(&arena, &taken.record, (size - RECORD_AT(areas)) / 2, &execution);
	audit_execution(&audit->log, &execution);
	return true;
}

static bool take_destination(struct audit *audit)
{
	struct destination_record record;

	if (!bpf_ring_take(&audit->destinations.ring, &record, sizeof(record)))
		return false;
	struct ip_address address = {record.family};
	memcpy(address.bytes, record.address, sizeof(record.address));
	if (record.is_bind)
		dry_run_see_server(&audit->dry_run, ntohs(record.port));
	else
		audit_destination(audit, address, ntohs(record.port), record.type != SOCK_STREAM);
	return true;
}

bool tracer_advance(struct audit *audit)
{
	bool more = true;

	for (int i = 0; more && i < RECORDS_AT_A_TIME; i++) {
		more = take_execution(audit);
		more |= take_destination(audit);
	}
	return more;
}
