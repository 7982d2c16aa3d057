#include "runtime/linux/seccomp/decision.h"

#include <string.h>

/* A conditional jump has eight bits for its distance; two detours may yet come in between. */
#define LONGEST_JUMP (UINT8_MAX - 2)

struct decision {
	/* An action has no branches, and only a value. */
	struct operand operand;
	uint16_t test;
	uint32_t value;
	struct decision *then;
	struct decision *otherwise;

	struct decision *older;
	/* Whether it can be reached with something else than its operand in the accumulator. */
	bool needs_load;
	/* Its latest entry, counted from the program's end; 0 until it is assembled. */
	size_t position;
};

static struct decision *intern(struct decisions *graph, const struct decision *wanted)
{
	for (struct decision *known = graph->newest; known; known = known->older)
		if (known->value == wanted->value && known->then == wanted->then &&
		    known->otherwise == wanted->otherwise && known->test == wanted->test &&
		    operands_equal(known->operand, wanted->operand))
			return known;

	struct decision *added = arena_new(graph->arena, struct decision);
	*added = *wanted;
	added->older = graph->newest;
	return graph->newest = added;
}

struct decision *decide_action(struct decisions *graph, uint32_t action)
{
	return intern(graph, &(struct decision){.value = action});
}

struct decision *decide_if(struct decisions *graph, struct operand operand, uint16_t test,
			   uint32_t value, struct decision *then, struct decision *otherwise)
{
	if (then == otherwise)
		return then;
	then->needs_load |= !operands_equal(then->operand, operand);
	otherwise->needs_load |= !operands_equal(otherwise->operand, operand);
	return intern(graph, &(struct decision){operand, test, value, then, otherwise});
}

void call_ranges_add(struct decisions *graph, call_ranges *ranges, uint32_t first,
		     struct decision *decision)
{
	if (ranges->count == 0 || ranges->items[ranges->count - 1].decision != decision)
		*array_push(graph->arena, ranges) = (struct call_range){first, decision};
}

static struct decision *bisect(struct decisions *graph, const struct call_range *ranges,
			       size_t count)
{
	size_t half = count / 2;

	if (half == 0)
		return ranges->decision;
	struct decision *lower = bisect(graph, ranges, half);
	struct decision *upper = bisect(graph, ranges + half, count - half);
	return decide_if(graph, CALL_FIELD(nr), BPF_JGE, ranges[half].first, upper, lower);
}

struct decision *decide_by_number(struct decisions *graph, const call_ranges *ranges)
{
	return bisect(graph, ranges->items, ranges->count);
}

/* BPF only jumps forward, so a program is written from its end, where every target is known. */
struct assembly {
	struct arena *arena;
	ARRAY(struct sock_filter) reversed;
};

static void prepend(struct assembly *out, uint16_t code, uint32_t value, size_t then,
		    size_t otherwise)
{
	*array_push(out->arena, &out->reversed) =
		(struct sock_filter){code, then, otherwise, value};
}

static size_t distance_to(const struct assembly *out, const struct decision *target)
{
	return out->reversed.count - target->position;
}

static void bring_within_reach(struct assembly *out, struct decision *target)
{
	if (distance_to(out, target) <= LONGEST_JUMP)
		return;
	if (target->then)
		prepend(out, BPF_JMP | BPF_JA, distance_to(out, target), 0, 0);
	else
		prepend(out, BPF_RET | BPF_K, target->value, 0, 0);
	target->position = out->reversed.count;
}

static void assemble(struct assembly *out, struct decision *decision)
{
	if (decision->position)
		return;
	if (decision->then) {
		assemble(out, decision->then);
		assemble(out, decision->otherwise);
		bring_within_reach(out, decision->then);
		bring_within_reach(out, decision->otherwise);
		prepend(out, BPF_JMP | decision->test | BPF_K, decision->value,
			distance_to(out, decision->then), distance_to(out, decision->otherwise));
		if (decision->needs_load && decision->operand.mask != UINT32_MAX)
			prepend(out, BPF_ALU | BPF_AND | BPF_K, decision->operand.mask, 0, 0);
		if (decision->needs_load)
			prepend(out, BPF_LD | BPF_W | BPF_ABS, decision->operand.offset, 0, 0);
	} else {
		prepend(out, BPF_RET | BPF_K, decision->value, 0, 0);
	}
	decision->position = out->reversed.count;
}

int decisions_assemble(struct decisions *graph, struct decision *root,
		       struct syscall_filter *filter, struct error *err)
{
	struct assembly out = {graph->arena};

	root->needs_load = true;
	assemble(&out, root);

	size_t count = out.reversed.count;
	if (count > BPF_MAXINSNS)
		return fail_saying(err, -E2BIG,
				   "the filter needs %zu instructions, and the kernel takes %d",
				   count, BPF_MAXINSNS);
	filter->instructions = arena_alloc(graph->arena, count, sizeof(struct sock_filter));
	filter->count = count;
	filter->decisions = root;
	for (size_t i = 0; i < count; i++)
		filter->instructions[i] = out.reversed.items[count - 1 - i];
	return 0;
}

bool test_holds(uint16_t test, uint32_t value, uint32_t constant)
{
	if (test == BPF_JSET)
		return value & constant;
	return value == constant ? test != BPF_JGT : value > constant && test != BPF_JEQ;
}

uint32_t decide(const struct decision *at, const struct seccomp_data *call)
{
	while (at->then) {
		uint32_t word;

		memcpy(&word, (const char *)call + at->operand.offset, sizeof(word));
		at = test_holds(at->test, word & at->operand.mask, at->value) ? at->then
									      : at->otherwise;
	}
	return at->value;
}
