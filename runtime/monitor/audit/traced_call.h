/* A system call as the BPF programs of refusals.c and dry_run_calls.c report it. */
#pragma once

#include "runtime/linux/bpf_trace.h"
#include "runtime/monitor/audit/log.h"
#include "runtime/monitor/audit/writable.h"
#include "runtime/state/container.h"

/* One init of an audited container, and where to log what it does. */
struct watched_init {
	const struct container *container;
	pid_t pid;
	const struct writable_space *space;
	struct audit_log *log;
};

/* It is put together on the program's stack, which has 512 bytes. */
struct traced_call {
	/* A dry run reports a call only the first time that these are alike. */
	struct call_kind {
		char name[16];
		int32_t number;
		/* That was used, or -1. */
		int32_t capability;
		/* That CAP_SETUID or CAP_SETGID was used for. */
		uint64_t id;
	} kind;
	uint64_t arguments[6];
	int64_t result;
	/* As the host knows them. */
	uint32_t uid, gid;
	/* As the container knows it; zero in another PID namespace. */
	struct bpf_pidns_info task;
	char path[400];
};
#define TRACED_AT(member) \
	((int)offsetof(struct traced_call, member) - (int)sizeof(struct traced_call))

/* For emit_return_outside(). Returns a descriptor. */
int traced_cgroup_map(const struct container *container);
void emit_return_outside(struct bpf_program *program, int cgroup_map);

/* Fills in the number and the arguments from the registers that r6 points to. */
void emit_read_registers(struct bpf_program *program);
/* Fills in the name and the ids, and clears what is left but for the `result`. */
void emit_read_caller(struct bpf_program *program);

/* Adds `syscall` and `name` to a line. */
void traced_call_describe(const struct traced_call *call, struct audit_log *log, struct json *line);
