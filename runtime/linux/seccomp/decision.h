/*
 * A filter as a graph of decisions, and the BPF program for it. Equal decisions are one object,
 * so comparing pointers tells whether two calls are treated alike.
 */
#pragma once

#include <linux/seccomp.h>

#include "runtime/linux/seccomp/filter.h"

/* A 32-bit word of struct seccomp_data, under a mask. */
struct operand {
	uint32_t offset;
	uint32_t mask;
};

#define CALL_FIELD(member) ((struct operand){offsetof(struct seccomp_data, member), UINT32_MAX})
/* Both architectures are little-endian. */
#define ARGUMENT_LOW_HALF(index)                                                            \
	((struct operand){offsetof(struct seccomp_data, args) + (index) * sizeof(uint64_t), \
			  UINT32_MAX})

static inline bool operands_equal(struct operand one, struct operand other)
{
	return one.offset == other.offset && one.mask == other.mask;
}

struct decision;

/* Starts as `{arena}`. */
struct decisions {
	struct arena *arena;
	struct decision *newest;
};

/* `action` is a SECCOMP_RET_ value with its data. */
struct decision *decide_action(struct decisions *graph, uint32_t action);

/* `test` is BPF_JEQ, BPF_JGT, BPF_JGE or BPF_JSET. */
struct decision *decide_if(struct decisions *graph, struct operand operand, uint16_t test,
			   uint32_t value, struct decision *then, struct decision *otherwise);

/* Holds from the call number `first` up to the next range's. */
struct call_range {
	uint32_t first;
	struct decision *decision;
};
typedef ARRAY(struct call_range) call_ranges;

/* Add ranges in rising order, from 0. Neighbours that decide alike become one. */
void call_ranges_add(struct decisions *graph, call_ranges *ranges, uint32_t first,
		     struct decision *decision);

/*
 * A balanced tree over the ranges. The kernel runs a new filter once for every call number, so a
 * shallow one loads several times faster than a list.
 */
struct decision *decide_by_number(struct decisions *graph, const call_ranges *ranges);

/* Fills the filter's instructions. Once for a graph. */
int decisions_assemble(struct decisions *graph, struct decision *root,
		       struct syscall_filter *filter, struct error *err);

bool test_holds(uint16_t test, uint32_t value, uint32_t constant);
/* The action that the decisions from `at` on come to for one call. */
uint32_t decide(const struct decision *at, const struct seccomp_data *call);

/* Reads libseccomp's BPF back into decisions, by running it with all but the arguments known. */
struct bpf_reader;

/* Fails on an instruction that it could not follow exactly. */
int bpf_reader_open(struct decisions *graph, const struct syscall_filter *program,
		    struct bpf_reader **reader, struct error *err);

/* What the program does with one call. It does the same for every number up to `*last`. */
struct decision *bpf_reader_decide(struct bpf_reader *reader, uint32_t audit_arch, uint32_t number,
				   uint32_t *last);
