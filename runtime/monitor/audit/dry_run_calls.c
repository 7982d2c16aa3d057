/*
 * The system calls and the capabilities that work in a dry run, and would not under the profile.
 * The result of a call does not show that it took a capability, so the kernel's own check is
 * traced.
 */
#include <linux/btf.h>
#include <linux/capability.h>
#include <linux/magic.h>

#include "base/cleanup.h"
#include "runtime/linux/btf.h"
#include "runtime/linux/seccomp/calls.h"
#include "runtime/linux/seccomp/decision.h"
#include "runtime/monitor/audit/dry_run.h"
#include "runtime/plan/plan.h"

#define RING_SIZE (128 << 10)
#define RECORDS_AT_A_TIME 256
#define KINDS_REMEMBERED 1024
#define DENIED (SECCOMP_RET_ERRNO | EPERM)

struct maps {
	int cgroup;
	/* Of the call_kinds that have been reported. */
	int reported;
};

// clang-format off

static void emit_report_once(struct bpf_program *program, const struct dry_run *run,
			     const struct maps *maps)
{
	EMIT(program,
	     INSN_MAP(BPF_REG_1, maps->reported),
	     INSN_ON_STACK(BPF_REG_2, TRACED_AT(kind)),
	     INSN_COPY(BPF_REG_3, BPF_REG_2),
	     INSN_SET(BPF_REG_4, BPF_NOEXIST),
	     INSN_CALL(map_update_elem),
	     /* The helper's result is an int on some kernels. */
	     INSN_SKIP_UNLESS(BPF_REG_0, -EEXIST, 2),
	     INSN_RETURN,
	     INSN_REPORT((int)sizeof(struct traced_call), &run->calls));
}

/* Each of the filter's instructions becomes two, with r1 as its accumulator. Goes on if it denies. */
static void emit_return_if_allowed(struct bpf_program *program, const struct syscall_filter *filter)
{
	const struct bpf_insn nothing = INSN_COPY(BPF_REG_6, BPF_REG_6);

	for (size_t i = 0; i < filter->count; i++) {
		const struct sock_filter *step = &filter->instructions[i];
		int left = (int)(filter->count - i) - 1, value = (int)step->k;
		int argument = value - (int)offsetof(struct seccomp_data, args);

		if (step->code == (BPF_RET | BPF_K) && step->k == DENIED)
			EMIT(program, nothing, {BPF_JMP | BPF_JA, .off = 2 * left});
		else if (step->code == (BPF_RET | BPF_K))
			EMIT(program, INSN_RETURN);
		else if (step->code == (BPF_JMP | BPF_JA))
			EMIT(program, nothing, {BPF_JMP | BPF_JA, .off = 2 * value});
		else if (BPF_CLASS(step->code) == BPF_JMP)
			EMIT(program,
			     {BPF_JMP32 | BPF_OP(step->code), BPF_REG_1, 0, 2 * step->jt + 1, value},
			     {BPF_JMP | BPF_JA, .off = 2 * step->jf});
		else if (BPF_CLASS(step->code) == BPF_ALU)
			EMIT(program, nothing, {step->code, BPF_REG_1, .imm = value});
		else if (step->k == offsetof(struct seccomp_data, arch))
			EMIT(program, nothing, INSN_SET(BPF_REG_1, (int)NATIVE_AUDIT_ARCH));
		else
			EMIT(program, nothing,
			     INSN_LOAD(BPF_W, BPF_REG_1, BPF_REG_10,
				       argument < 0 ? TRACED_AT(kind.number) : TRACED_AT(arguments) + argument));
	}
}

/* At sys_exit(registers, result). A call that is refused here too loses nothing by the profile. */
static int trace_system_calls(struct dry_run *run, const struct maps *maps)
{
	struct bpf_program program = {};

	EMIT(&program,
	     INSN_LOAD(BPF_DW, BPF_REG_6, BPF_REG_1, 0),
	     INSN_LOAD(BPF_DW, BPF_REG_7, BPF_REG_1, 8),
	     INSN_RETURN_UNLESS(BPF_JNE, BPF_REG_7, -EPERM),
	     INSN_RETURN_UNLESS(BPF_JNE, BPF_REG_7, -ENOSYS),
	     INSN_STORE(BPF_DW, BPF_REG_10, TRACED_AT(result), BPF_REG_7));
	emit_return_outside(&program, maps->cgroup);
	emit_read_registers(&program);
	emit_return_if_allowed(&program, &run->filter);
	emit_read_caller(&program);
	emit_report_once(&program, run, maps);
	return bpf_trace_tracepoint(&run->calls, "sys_exit", program.code, program.count);
}

/*
 * With the task in r0. To open /dev/stderr with O_CREAT, the kernel asks whether it may make a file
 * in /proc/self/fd, and then has no need to. Every shell does that, and so does nginx.
 */
static void emit_return_in_procfs(struct bpf_program *program, const struct kernel_types *kernel)
{
	const int way[] = {kernel_types_offset(kernel, "task_struct", "nameidata"),
			   kernel_types_offset(kernel, "nameidata", "inode"),
			   kernel_types_offset(kernel, "inode", "i_sb"),
			   kernel_types_offset(kernel, "super_block", "s_magic")};

	for_each_in_array(offset, way)
		if (*offset < 0)
			return;
	EMIT(program, INSN_COPY(BPF_REG_1, BPF_REG_0));
	/* A load through NULL gives zero. */
	for_each_in_array(offset, way)
		EMIT(program, INSN_LOAD(BPF_DW, BPF_REG_1, BPF_REG_1, *offset));
	EMIT(program,
	     INSN_SKIP_UNLESS(BPF_REG_8, CAP_DAC_OVERRIDE, 3),
	     INSN_RETURN_UNLESS(BPF_JNE, BPF_REG_1, PROC_SUPER_MAGIC));
}

/* The first argument of either hook is the credentials, and the fifth is the result. */
static void emit_report_capability(struct bpf_program *program, const struct dry_run *run,
				   const struct maps *maps, const struct kernel_types *kernel,
				   int capability_argument)
{
	EMIT(program,
	     INSN_LOAD(BPF_DW, BPF_REG_7, BPF_REG_1, 0),
	     INSN_LOAD(BPF_DW, BPF_REG_8, BPF_REG_1, 8 * capability_argument),
	     INSN_LOAD(BPF_DW, BPF_REG_2, BPF_REG_1, 8 * 4),
	     INSN_APPLY(BPF_LSH, BPF_REG_2, 32),
	     INSN_RETURN_UNLESS(BPF_JEQ, BPF_REG_2, 0),
	     INSN_STORE(BPF_DW, BPF_REG_10, TRACED_AT(result), BPF_REG_2));
	emit_return_outside(program, maps->cgroup);
	EMIT(program,
	     /* overlayfs does a part of its work with the credentials of whoever mounted it. */
	     INSN_CALL(get_current_task_btf),
	     INSN_LOAD(BPF_DW, BPF_REG_1, BPF_REG_0, kernel_types_offset(kernel, "task_struct", "real_cred")),
	     {BPF_JMP | BPF_JEQ | BPF_X, BPF_REG_1, BPF_REG_7, 2},
	     INSN_RETURN);
	emit_return_in_procfs(program, kernel);
	EMIT(program,
	     INSN_COPY(BPF_REG_1, BPF_REG_0),
	     INSN_CALL(task_pt_regs),
	     INSN_COPY(BPF_REG_6, BPF_REG_0));
	emit_read_registers(program);
	emit_read_caller(program);
	EMIT(program,
	     INSN_STORE(BPF_W, BPF_REG_10, TRACED_AT(kind.capability), BPF_REG_8),
	     INSN_SKIP_UNLESS(BPF_REG_8, CAP_SETGID, 1),
	     INSN_SET(BPF_REG_8, CAP_SETUID),
	     INSN_SKIP_UNLESS(BPF_REG_8, CAP_SETUID, 2),
	     INSN_LOAD(BPF_W, BPF_REG_1, BPF_REG_10, TRACED_AT(arguments)),
	     INSN_STORE(BPF_DW, BPF_REG_10, TRACED_AT(kind.id), BPF_REG_1));
	emit_report_once(program, run, maps);
}

// clang-format on

/* The tracepoint is new in Linux 6.14. Only 38 programs can hook the function at a time. */
static int trace_capabilities(struct dry_run *run, const struct maps *maps)
{
	auto_arena struct arena arena = {};
	struct bpf_program program = {};
	struct kernel_types kernel;
	int result = kernel_types_read(&arena, &kernel);

	if (result < 0)
		return result;
	if (kernel_types_find(&kernel, BTF_KIND_TYPEDEF, "btf_trace_cap_capable") > 0) {
		emit_report_capability(&program, run, maps, &kernel, 3);
		return bpf_trace_tracepoint(&run->calls, "cap_capable", program.code,
					    program.count);
	}
	int function = kernel_types_find(&kernel, BTF_KIND_FUNC, "cap_capable");
	emit_report_capability(&program, run, maps, &kernel, 2);
	return function < 0 ? function : bpf_trace_return(&run->calls, function, &program);
}

int dry_run_trace_calls(struct dry_run *run, struct error *err)
{
	auto_close int cgroup = traced_cgroup_map(run->init.container);
	auto_close int reported =
		bpf_make_map(BPF_MAP_TYPE_LRU_HASH, sizeof(struct call_kind), 1, KINDS_REMEMBERED);
	const struct maps maps = {cgroup, reported};

	if (cgroup < 0 || reported < 0)
		return fail(err, cgroup < 0 ? cgroup : reported, "enforce: make a BPF map");
	int result = bpf_trace_open(RING_SIZE, &run->calls) ?: trace_system_calls(run, &maps);
	if (result < 0)
		return fail(err, result, "enforce: trace the system calls");
	result = trace_capabilities(run, &maps);
	if (result == -E2BIG)
		return fail_saying(
			err, result,
			"enforce: before Linux 6.14, at most 38 containers can have a dry run at a time");
	return result < 0 ? fail(err, result, "enforce: trace the uses of capabilities") : 0;
}

static bool denies(const struct syscall_filter *filter, const struct traced_call *call)
{
	struct seccomp_data data = {call->kind.number, NATIVE_AUDIT_ARCH};

	memcpy(data.args, call->arguments, sizeof(data.args));
	return decide(filter->decisions, &data) == DENIED;
}

/* The kernel also asks for some capabilities where it would go on without them. */
static bool was_needed(const struct dry_run *run, const struct traced_call *call)
{
	const struct oci_linux *os = &run->config.os;
	const int number = call->kind.number;
	bool executes = number == CALL_execve || number == CALL_execveat;

	switch (call->kind.capability) {
	case CAP_FSETID:
	case CAP_AUDIT_WRITE:
	/* A hardened profile opens the low ports. */
	case CAP_NET_BIND_SERVICE:
		return false;
	case CAP_SETPCAP:
		return number != CALL_capset;
	case CAP_SETUID:
		return !executes && (number != CALL_setuid ||
				     plan_host_id(&os->uid_mappings, call->kind.id) != call->uid);
	case CAP_SETGID:
		return number != CALL_setgid ||
		       plan_host_id(&os->gid_mappings, call->kind.id) != call->gid;
	/* Every mapping of memory asks for it. */
	case CAP_SYS_ADMIN:
		return number == CALL_ioctl || denies(&run->filter_of_calls, call);
	default:
		return true;
	}
}

static void log_call(struct dry_run *run, const struct traced_call *call)
{
	struct audit_log *log = run->init.log;
	const int capability = call->kind.capability;
	struct json *line;

	if (text_is(call->kind.name, SET_UP_NAME) || !syscall_name(call->kind.number) ||
	    capability > CAP_CHECKPOINT_RESTORE)
		return;
	if (capability < 0) {
		line = dry_run_line(run,
				    denies(&run->filter_of_calls, call) ? "syscall" : "set_id");
	} else {
		const char *name = known_capabilities[capability];

		if (string_list_has(&run->profile->capabilities, name) || !was_needed(run, call))
			return;
		line = dry_run_line(run, "capability");
		json_add_text(&log->arena, line, "capability", name);
	}
	traced_call_describe(call, log, line);
	audit_line_end(log, line);
}

bool dry_run_advance(struct dry_run *run)
{
	struct traced_call call;

	for (int i = 0; i < RECORDS_AT_A_TIME; i++) {
		if (!bpf_ring_take(&run->calls.ring, &call, sizeof(call)))
			return false;
		log_call(run, &call);
	}
	return true;
}
