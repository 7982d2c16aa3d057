/* The tree that runcage loads must decide every call as libseccomp's own program does. */
#include "tests/unit/unit.h"

#include <stdlib.h>

#include "runtime/linux/seccomp/calls.h"
#include "runtime/linux/seccomp/rules.h"
#include "tests/unit/bpf.h"

/* Beyond every call number, x32's own included. */
#define NUMBERS 600

static const uint64_t values[] = {0, 1, 9, 0xffffffff, 1ULL << 32, (1ULL << 32) + 9, UINT64_MAX};
static const uint32_t actions[] = {ALLOWED,	     FAILS_WITH(EPERM), FAILS_WITH(EINVAL),
				   SECCOMP_RET_TRAP, SECCOMP_RET_LOG,	SECCOMP_RET_KILL_PROCESS};

#define PICK(table, seed) (table)[rand_r(seed) % COUNT_OF(table)]

static void add_random_rule(struct arena *arena, struct rule_set *set, const char *name,
			    int max_conditions, unsigned *seed)
{
	string_list *names = arena_new(arena, string_list);
	struct rule rule = {names, PICK(actions, seed), rand_r(seed) % (max_conditions + 1)};
	unsigned first = rand_r(seed);

	*array_push(arena, names) = name;
	for (unsigned i = 0; i < rule.condition_count; i++)
		rule.conditions[i] = (struct scmp_arg_cmp){(first + i) % MAX_CONDITIONS,
							   SCMP_CMP_NE + rand_r(seed) % 7,
							   PICK(values, seed), PICK(values, seed)};
	*array_push(arena, &set->rules) = rule;
}

/* Its default is ENOSYS or lets calls through, so that nothing is added for newer calls. */
static struct rule_set random_rules(struct arena *arena, unsigned *seed)
{
	struct rule_set set = {rand_r(seed) % 2 ? FAILS_WITH(ENOSYS) : ALLOWED,
			       1 | rand_r(seed) % (1U << host_abi_count)};
	int percent = 1 + rand_r(seed) % 70;

	for (const struct known_call *call = known_calls; call->name[0]; call++) {
		if (!libseccomp_knows(call->name) || rand_r(seed) % 100 >= percent)
			continue;
		bool has_conditions = rand_r(seed) % 8 == 0;
		add_random_rule(arena, &set, call->name, has_conditions ? 3 : 0, seed);
		if (has_conditions && rand_r(seed) % 2)
			add_random_rule(arena, &set, call->name, 2, seed);
	}
	return set;
}

static void compare_call(const struct syscall_filter *ours, const struct syscall_filter *theirs,
			 struct seccomp_data call, int tries, unsigned *seed)
{
	while (tries--) {
		for (size_t i = 0; i < COUNT_OF(call.args); i++)
			call.args[i] = PICK(values, seed);
		if (bpf_run(ours, &call) != bpf_run(theirs, &call))
			fail_msg("call %#x of architecture %#x: %#x, not %#x", call.nr, call.arch,
				 bpf_run(ours, &call), bpf_run(theirs, &call));
	}
}

static void compare_at_constants(const struct syscall_filter *source,
				 const struct syscall_filter *ours,
				 const struct syscall_filter *theirs, uint32_t arch, unsigned *seed)
{
	for (size_t i = 0; i < source->count; i++) {
		uint32_t constant = source->instructions[i].k;
		if (BPF_CLASS(source->instructions[i].code) != BPF_JMP || constant < NUMBERS - 1)
			continue;
		for (uint32_t number = constant - 1; number != constant + 2; number++)
			compare_call(ours, theirs, (struct seccomp_data){(int)number, arch}, 1,
				     seed);
	}
}

/* Both programs only compare the number with constants, so these numbers stand for all. */
static void compare_programs(const struct syscall_filter *ours, const struct syscall_filter *theirs,
			     unsigned *seed)
{
	for (const struct abi *abi = host_abis; abi < host_abis + host_abi_count; abi++) {
		for (uint32_t number = abi->first; number < abi->first + NUMBERS; number++)
			compare_call(ours, theirs,
				     (struct seccomp_data){(int)number, abi->audit_arch}, 6, seed);
		compare_at_constants(ours, ours, theirs, abi->audit_arch, seed);
		compare_at_constants(theirs, ours, theirs, abi->audit_arch, seed);
	}
	compare_call(ours, theirs, (struct seccomp_data){1, AUDIT_ARCH_RISCV64}, 1, seed);
}

TEST(seccomp_tree_decides_as_libseccomp_does)
{
	size_t compared = 0, longest = 0;

	assert_ok(libseccomp_load(err));
	for (unsigned round = 0; round < 16; round++) {
		unsigned seed = round;
		struct rule_set set = random_rules(arena, &seed);
		struct syscall_filter ours, theirs;
		bool warned;

		/* Two random rules for one call may contradict each other. */
		if (libseccomp_compile(arena, &set, &theirs, err) < 0)
			continue;
		assert_ok(rules_compile(arena, &set, &ours, &warned, err));
		compare_programs(&ours, &theirs, &seed);
		compared++;
		longest = ours.count > longest ? ours.count : longest;
	}
	assert_true(compared >= 10);
	/* Long enough for jumps that need a detour. */
	assert_true(longest > 3 * UINT8_MAX);
}
