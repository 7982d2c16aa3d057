#include "runtime/monitor/audit/traced_call.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "runtime/linux/seccomp/calls.h"
#include "runtime/monitor/audit/registers.h"

int traced_cgroup_map(const struct container *container)
{
	auto_close int folder = open_at(AT_FDCWD, cgroup_find_v2(&container->record.cgroup)->path,
					O_RDONLY | O_DIRECTORY);

	return folder < 0 ? folder : bpf_cgroup_map(folder);
}

// clang-format off
void emit_return_outside(struct bpf_program *program, int cgroup_map)
{
	EMIT(program,
	     INSN_MAP(BPF_REG_1, cgroup_map),
	     INSN_SET(BPF_REG_2, 0),
	     INSN_CALL(current_task_under_cgroup),
	     INSN_RETURN_UNLESS(BPF_JEQ, BPF_REG_0, 1));
}

static void emit_read_register(struct bpf_program *program, int word, int to, int size)
{
	EMIT(program,
	     INSN_ON_STACK(BPF_REG_1, to),
	     INSN_SET(BPF_REG_2, size),
	     INSN_OFFSET(BPF_REG_3, BPF_REG_6, 8 * word),
	     INSN_CALL(probe_read_kernel));
}

void emit_read_registers(struct bpf_program *program)
{
	emit_read_register(program, NUMBER_WORD, TRACED_AT(kind.number), 4);
	for (int i = 0; i < (int)COUNT_OF(argument_words); i++)
		emit_read_register(program, argument_words[i], TRACED_AT(arguments) + 8 * i, 8);
}

void emit_read_caller(struct bpf_program *program)
{
	EMIT(program,
	     INSN_ON_STACK(BPF_REG_1, TRACED_AT(kind.name)),
	     INSN_SET(BPF_REG_2, TRACED_AT(kind.number) - TRACED_AT(kind.name)),
	     INSN_CALL(get_current_comm),
	     INSN_CALL(get_current_uid_gid),
	     INSN_STORE(BPF_DW, BPF_REG_10, TRACED_AT(uid), BPF_REG_0),
	     INSN_SET(BPF_REG_1, -1),
	     INSN_STORE(BPF_W, BPF_REG_10, TRACED_AT(kind.capability), BPF_REG_1),
	     INSN_SET(BPF_REG_1, 0),
	     INSN_STORE(BPF_DW, BPF_REG_10, TRACED_AT(kind.id), BPF_REG_1));
	for (int at = TRACED_AT(task); at < 0; at += 8)
		EMIT(program, INSN_STORE(BPF_DW, BPF_REG_10, at, BPF_REG_1));
}
// clang-format on

void traced_call_describe(const struct traced_call *call, struct audit_log *log, struct json *line)
{
	json_add_text(&log->arena, line, "syscall", syscall_name(call->kind.number));
	json_add_text(&log->arena, line, "name", *call->kind.name ? call->kind.name : NULL);
}
