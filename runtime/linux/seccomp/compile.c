/*
 * Turns rules into a program. libseccomp says what they mean; this adds the calls that it has no
 * name for and ENOSYS for newer ones, and lays the result out as a tree.
 */

#include "runtime/linux/seccomp/calls.h"
#include "runtime/linux/seccomp/decision.h"
#include "runtime/linux/seccomp/rules.h"

/* Takes the place of a call that libseccomp has no name for. Every ABI has it. */
#define STAND_IN "getpid"

struct compilation {
	struct decisions graph;
	const struct rule_set *set;
	struct bpf_reader *named;
	/* By native number: a program with that call's rules alone, given to STAND_IN. */
	struct bpf_reader *unnamed[CALL_NUMBER_LIMIT];
};

static int compile_and_read(struct decisions *graph, const struct rule_set *set,
			    struct bpf_reader **reader, struct error *err)
{
	struct syscall_filter program = {};

	if (libseccomp_compile(graph->arena, set, &program, err) < 0)
		return err->code;
	return bpf_reader_open(graph, &program, reader, err);
}

static int compile_unnamed(struct compilation *job, const struct known_call *call,
			   struct error *err)
{
	const string_list stand_in = {(const char *[]){STAND_IN}, 1};
	struct rule_set alone = {job->set->default_action, job->set->abis};

	if (call->number == NO_CALL || job->unnamed[call->number])
		return 0;
	for_each(rule, job->set->rules) {
		if (string_list_has(rule->names, call->name)) {
			struct rule *copy = array_push(job->graph.arena, &alone.rules);
			*copy = *rule;
			copy->names = &stand_in;
		}
	}
	if (compile_and_read(&job->graph, &alone, &job->unnamed[call->number], err) < 0)
		return fail_within(err, "%s, compiled as " STAND_IN, call->name);
	return 0;
}

/* The kernel ranks actions as signed numbers, the strictest lowest. */
static bool is_stricter(uint32_t action, uint32_t other)
{
	return (int32_t)(action & SECCOMP_RET_ACTION_FULL) <
	       (int32_t)(other & SECCOMP_RET_ACTION_FULL);
}

/* `offset` counts from the ABI's first number. */
static struct bpf_reader *unnamed_at(const struct compilation *job, const struct abi *abi,
				     uint32_t offset)
{
	return offset >= (uint32_t)abi->common_from && offset < CALL_NUMBER_LIMIT
		       ? job->unnamed[offset]
		       : NULL;
}

/*
 * The offset above which a call is newer than the filter. Its author cannot have meant to deny
 * such a call, and libc falls back to an older one only after ENOSYS.
 */
static uint32_t newest_listed(const struct compilation *job, const struct abi *abi)
{
	uint32_t newest = 0;

	if (!rules_cover_abi(job->set, abi) ||
	    !is_stricter(job->set->default_action, SECCOMP_RET_TRACE))
		return UINT32_MAX;
	for_each(rule, job->set->rules) {
		for_each(name, *rule->names) {
			uint32_t offset = (uint32_t)libseccomp_number(abi, *name) - abi->first;
			if (offset < CALL_NUMBER_LIMIT && offset > newest)
				newest = offset;
		}
	}
	for (uint32_t offset = newest; offset < CALL_NUMBER_LIMIT; offset++)
		if (unnamed_at(job, abi, offset))
			newest = offset;
	return newest ?: UINT32_MAX;
}

static void add_ranges(struct compilation *job, const struct abi *abi, call_ranges *ranges)
{
	struct decision *by_default = decide_action(&job->graph, job->set->default_action);
	struct decision *too_new = decide_action(&job->graph, SECCOMP_RET_ERRNO | ENOSYS);
	uint32_t newest = newest_listed(job, abi), stand_in = libseccomp_number(abi, STAND_IN);

	for (uint32_t number = abi->first, last;; number = last + 1) {
		uint32_t offset = number - abi->first;
		struct bpf_reader *unnamed = unnamed_at(job, abi, offset);
		struct decision *decision = bpf_reader_decide(
			unnamed ?: job->named, abi->audit_arch, unnamed ? stand_in : number, &last);

		if (offset > newest && decision == by_default)
			decision = too_new;
		call_ranges_add(&job->graph, ranges, number, decision);
		if (offset < CALL_NUMBER_LIMIT)
			last = number;
		if (last >= abi->last)
			return;
	}
}

static struct decision *decide_all(struct compilation *job)
{
	/* What libseccomp does with an architecture that a filter does not list. */
	struct decision *root = decide_action(&job->graph, SECCOMP_RET_KILL_THREAD);
	call_ranges ranges = {};

	for (const struct abi *abi = host_abis; abi < host_abis + host_abi_count; abi++) {
		add_ranges(job, abi, &ranges);
		if (abi->last == UINT32_MAX) {
			root = decide_if(&job->graph, CALL_FIELD(arch), BPF_JEQ, abi->audit_arch,
					 decide_by_number(&job->graph, &ranges), root);
			ranges.count = 0;
		}
	}
	return root;
}

int rules_compile(struct arena *arena, const struct rule_set *set, struct syscall_filter *filter,
		  bool *warned, struct error *err)
{
	struct compilation job = {.graph = {arena}, .set = set};

	if (libseccomp_load(err) < 0 || compile_and_read(&job.graph, set, &job.named, err) < 0)
		return err->code;
	*warned = false;
	/* Profiles list the calls of every architecture and kernel: an unknown name is no error. */
	for_each(rule, set->rules) {
		for_each(name, *rule->names) {
			if (libseccomp_knows(*name))
				continue;
			const struct known_call *call = syscall_find(*name);
			if (call && compile_unnamed(&job, call, err) < 0)
				return err->code;
			if (!call && is_stricter(rule->action, set->default_action)) {
				warning("linux.seccomp: the rule for \"%s\" has no effect: no system call of that name is known",
					*name);
				*warned = true;
			}
		}
	}
	return decisions_assemble(&job.graph, decide_all(&job), filter, err);
}
