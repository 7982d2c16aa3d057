/* The bpf() system call. Failures are negative errnos. */
#pragma once

#include <linux/bpf.h>
#include <string.h>

#define BPF_PROGRAM_NAME "runcage"

/* The kernel wants all of the union zeroed, which an initializer does not promise. */
#define bpf_request(name)    \
	union bpf_attr name; \
	memset(&name, 0, sizeof(name))

int bpf_call(enum bpf_cmd command, union bpf_attr *request);

int bpf_load(enum bpf_prog_type type, enum bpf_attach_type hook, const struct bpf_insn *program,
	     size_t count);
