/* Reads libseccomp's BPF back into decisions, by running it with all but the arguments known. */
#pragma once

#include "runtime/linux/seccomp/decision.h"

struct bpf_reader;

/* Fails on an instruction that it could not follow exactly. */
int bpf_reader_open(struct decisions *graph, const struct syscall_filter *program,
		    struct bpf_reader **reader, struct error *err);

/* What the program does with one call. It does the same for every number up to `*last`. */
struct decision *bpf_reader_decide(struct bpf_reader *reader, uint32_t audit_arch, uint32_t number,
				   uint32_t *last);
