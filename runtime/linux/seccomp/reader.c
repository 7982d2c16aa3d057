/* Reads libseccomp's BPF back into decisions. */
#include "runtime/linux/seccomp/decision.h"

#define LOAD (BPF_LD | BPF_W | BPF_ABS)
#define MASK (BPF_ALU | BPF_AND | BPF_K)
#define RETURN (BPF_RET | BPF_K)
#define JUMP (BPF_JMP | BPF_JA)

/* What a test of an argument led to, so that paths which meet again are followed once. */
struct visit {
	unsigned run;
	struct operand accumulator;
	struct decision *decision;
};

struct bpf_reader {
	struct decisions *graph;
	const struct sock_filter *instructions;
	struct visit *visits;

	unsigned run;
	uint32_t audit_arch;
	uint32_t number;
	uint32_t last;
};

static bool is_understood(const struct sock_filter *instruction, size_t following)
{
	switch (instruction->code) {
	case RETURN:
		return true;
	case LOAD:
	case MASK:
		return following > 0;
	case JUMP:
		return instruction->k < following;
	case BPF_JMP | BPF_JEQ:
	case BPF_JMP | BPF_JGT:
	case BPF_JMP | BPF_JGE:
		return instruction->jt < following && instruction->jf < following;
	default:
		return false;
	}
}

int bpf_reader_open(struct decisions *graph, const struct syscall_filter *program,
		    struct bpf_reader **reader, struct error *err)
{
	if (program->count == 0)
		return fail_saying(err, -EPROTO, "libseccomp wrote an empty program");
	for (size_t i = 0; i < program->count; i++)
		if (!is_understood(&program->instructions[i], program->count - 1 - i))
			return fail_saying(err, -EPROTO,
					   "libseccomp wrote the unexpected instruction %#x at %zu",
					   program->instructions[i].code, i);
	*reader = arena_new(graph->arena, struct bpf_reader);
	**reader = (struct bpf_reader){
		graph, program->instructions,
		arena_alloc(graph->arena, program->count, sizeof(struct visit))};
	return 0;
}

/* A comparison can change its result only where the number reaches its constant, or passes it. */
static bool holds_for_number(struct bpf_reader *reader, const struct sock_filter *test)
{
	if (test->k >= reader->number) {
		uint32_t last = test->k == reader->number ? test->k : test->k - 1;
		if (last < reader->last)
			reader->last = last;
	}
	return test_holds(BPF_OP(test->code), reader->number, test->k);
}

static struct decision *follow(struct bpf_reader *reader, size_t at, struct operand accumulator);

static struct decision *follow_both(struct bpf_reader *reader, size_t at,
				    struct operand accumulator)
{
	const struct sock_filter *test = &reader->instructions[at];
	struct visit *visit = &reader->visits[at];

	if (visit->run != reader->run || !operands_equal(visit->accumulator, accumulator)) {
		struct decision *then = follow(reader, at + 1 + test->jt, accumulator);
		struct decision *otherwise = follow(reader, at + 1 + test->jf, accumulator);
		*visit = (struct visit){reader->run, accumulator,
					decide_if(reader->graph, accumulator, BPF_OP(test->code),
						  test->k, then, otherwise)};
	}
	return visit->decision;
}

static struct decision *follow(struct bpf_reader *reader, size_t at, struct operand accumulator)
{
	for (;; at++) {
		const struct sock_filter *step = &reader->instructions[at];

		if (step->code == RETURN)
			return decide_action(reader->graph, step->k);
		if (step->code == LOAD)
			accumulator = (struct operand){step->k, UINT32_MAX};
		else if (step->code == MASK)
			accumulator.mask &= step->k;
		else if (step->code == JUMP)
			at += step->k;
		else if (operands_equal(accumulator, CALL_FIELD(nr)))
			at += holds_for_number(reader, step) ? step->jt : step->jf;
		else if (operands_equal(accumulator, CALL_FIELD(arch)))
			at += test_holds(BPF_OP(step->code), reader->audit_arch, step->k)
				      ? step->jt
				      : step->jf;
		else
			return follow_both(reader, at, accumulator);
	}
}

struct decision *bpf_reader_decide(struct bpf_reader *reader, uint32_t audit_arch, uint32_t number,
				   uint32_t *last)
{
	reader->run++;
	reader->audit_arch = audit_arch;
	reader->number = number;
	reader->last = UINT32_MAX;

	/* The accumulator starts as zero, which is any word under an empty mask. */
	struct decision *decision = follow(reader, 0, (struct operand){});
	*last = reader->last;
	return decision;
}
