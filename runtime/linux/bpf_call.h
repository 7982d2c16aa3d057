/* The bpf() system call, and the instructions of its programs. Failures are negative errnos. */
#pragma once

#include <linux/bpf.h>
#include <stdint.h>
#include <string.h>

#define BPF_PROGRAM_NAME "runcage"

// clang-format off
#define INSN_SET(to, number) {BPF_ALU64 | BPF_MOV | BPF_K, to, 0, 0, number}
#define INSN_COPY(to, from) {BPF_ALU64 | BPF_MOV | BPF_X, to, from}
#define INSN_APPLY(operation, to, number) {BPF_ALU64 | (operation) | BPF_K, to, 0, 0, number}
#define INSN_COMBINE(operation, to, with) {BPF_ALU64 | (operation) | BPF_X, to, with}
#define INSN_LOAD(width, to, from, at) {BPF_LDX | BPF_MEM | (width), to, from, at}
#define INSN_STORE(width, to, at, from) {BPF_STX | BPF_MEM | (width), to, from, at}
#define INSN_SKIP_IF(test, reg, number, count) {BPF_JMP | (test) | BPF_K, reg, 0, count, number}
/* Compares the low 32 bits. */
#define INSN_SKIP_UNLESS(reg, number, count) {BPF_JMP32 | BPF_JNE | BPF_K, reg, 0, count, (int32_t)(number)}
#define INSN_CALL(helper) {BPF_JMP | BPF_CALL, .imm = BPF_FUNC_##helper}
#define INSN_EXIT {BPF_JMP | BPF_EXIT}
// clang-format on

/* The kernel wants all of the union zeroed, which an initializer does not promise. */
#define bpf_request(name)    \
	union bpf_attr name; \
	memset(&name, 0, sizeof(name))

int bpf_call(enum bpf_cmd command, union bpf_attr *request);

int bpf_make_map(enum bpf_map_type type, uint32_t key_size, uint32_t value_size, uint32_t entries);

/* `function` is the BTF id of the kernel's function to hook, or 0. */
int bpf_load_for(uint32_t function, enum bpf_prog_type type, enum bpf_attach_type hook,
		 const struct bpf_insn *program, size_t count);
int bpf_load(enum bpf_prog_type type, enum bpf_attach_type hook, const struct bpf_insn *program,
	     size_t count);
