#include "tests/unit/unit.h"

#include "tests/unit/bpf.h"

uint32_t bpf_run(const struct syscall_filter *filter, const struct seccomp_data *call)
{
	uint32_t accumulator = 0;

	for (size_t at = 0; at < filter->count; at++) {
		struct sock_filter step = filter->instructions[at];

		switch (step.code) {
		case BPF_RET | BPF_K:
			return step.k;
		case BPF_LD | BPF_W | BPF_ABS:
			memcpy(&accumulator, (const char *)call + step.k, sizeof(accumulator));
			break;
		case BPF_ALU | BPF_AND | BPF_K:
			accumulator &= step.k;
			break;
		case BPF_JMP | BPF_JA:
			at += step.k;
			break;
		case BPF_JMP | BPF_JEQ:
			at += accumulator == step.k ? step.jt : step.jf;
			break;
		case BPF_JMP | BPF_JGT:
			at += accumulator > step.k ? step.jt : step.jf;
			break;
		case BPF_JMP | BPF_JGE:
			at += accumulator >= step.k ? step.jt : step.jf;
			break;
		case BPF_JMP | BPF_JSET:
			at += accumulator & step.k ? step.jt : step.jf;
			break;
		default:
			fail_msg("unknown instruction %#x", step.code);
		}
	}
	fail_msg("the program ran past its end");
	return 0;
}
