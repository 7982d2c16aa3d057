/* BPF programs that only watch, and report through a ring. Failures are negative errnos. */
#pragma once

#include "runtime/linux/bpf_call.h"

// clang-format off
/* Each of these is several instructions. */
#define INSN_WIDE(to, kind, low, high) \
	{BPF_LD | BPF_IMM | BPF_DW, to, kind, 0, (int)(low)}, {.imm = (int)(high)}
#define INSN_MAP(to, fd) INSN_WIDE(to, BPF_PSEUDO_MAP_FD, fd, 0)
#define INSN_OFFSET(to, from, at) INSN_COPY(to, from), INSN_APPLY(BPF_ADD, to, at)
#define INSN_ON_STACK(to, at) INSN_OFFSET(to, BPF_REG_10, at)
/* With 1, which lets a hooked call go on. A tracepoint ignores it. */
#define INSN_RETURN INSN_SET(BPF_REG_0, 1), INSN_EXIT
#define INSN_RETURN_UNLESS(test, reg, number) INSN_SKIP_IF(test, reg, number, 2), INSN_RETURN
#define INSN_LOSE_UNLESS(test, reg, number, trace)                        \
	INSN_SKIP_IF(test, reg, number, 6),                               \
	INSN_WIDE(BPF_REG_1, BPF_PSEUDO_MAP_VALUE, (trace)->lost, 0),     \
	INSN_SET(BPF_REG_2, 1),                                           \
	{BPF_STX | BPF_ATOMIC | BPF_DW, BPF_REG_1, BPF_REG_2, 0, BPF_ADD}, \
	INSN_RETURN
/* Puts the top `size` bytes of the stack in the ring, and returns. */
#define INSN_REPORT(size, trace)                      \
	INSN_MAP(BPF_REG_1, (trace)->ring.fd),        \
	INSN_ON_STACK(BPF_REG_2, -(size)),            \
	INSN_SET(BPF_REG_3, size),                    \
	INSN_SET(BPF_REG_4, 0),                       \
	INSN_CALL(ringbuf_output),                    \
	INSN_LOSE_UNLESS(BPF_JEQ, BPF_REG_0, 0, trace), \
	INSN_RETURN

#define NO_BPF_TRACE {.ring.fd = -1, .lost = -1}
// clang-format on

/* For the programs that are put together from parts. */
#define BPF_MAX_PROGRAM 1536

struct bpf_program {
	struct bpf_insn code[BPF_MAX_PROGRAM];
	size_t count;
};

/* What does not fit is left out, and the kernel refuses a program without its end. */
void bpf_program_append(struct bpf_program *program, const struct bpf_insn *code, size_t size);

#define EMIT(program, ...)                                         \
	do {                                                       \
		const struct bpf_insn code_[] = {__VA_ARGS__};     \
		bpf_program_append(program, code_, sizeof(code_)); \
	} while (0)

struct bpf_ring {
	/* The map. Readable while it holds a record; -1 when closed. */
	int fd;
	size_t size;
	unsigned long *consumed;
	const unsigned long *produced;
};

struct bpf_trace {
	struct bpf_ring ring;
	/* A map that counts the records for which the ring had no room. */
	int lost;
	int links[6];
	size_t link_count;
};

/* `ring_size` is a power of two, and at least a page. */
int bpf_trace_open(size_t ring_size, struct bpf_trace *trace);
void bpf_trace_close(struct bpf_trace *trace);

/* Each loads a program, which runs until the trace is closed. */
int bpf_trace_tracepoint(struct bpf_trace *trace, const char *name, const struct bpf_insn *program,
			 size_t count);
/* At each return of the kernel's function with this BTF id. */
int bpf_trace_return(struct bpf_trace *trace, uint32_t function, struct bpf_program *program);
int bpf_trace_addresses(struct bpf_trace *trace, int cgroup, enum bpf_attach_type hook,
			const struct bpf_insn *program, size_t count);

/* Takes the next record, cut to `size`, and returns how much it has copied; 0 if there is none. */
size_t bpf_ring_take(struct bpf_ring *ring, void *record, size_t size);
uint64_t bpf_trace_lost(const struct bpf_trace *trace);

/* A map whose entry 0 is the v2 cgroup, for the helper current_task_under_cgroup. */
int bpf_cgroup_map(int cgroup);
