#include "runtime/linux/seccomp/rules.h"

#include <linux/seccomp.h>

#include "runtime/linux/seccomp/calls.h"

/* Since Linux 5.1, a new call gets one number on every architecture. */
#define FIRST_COMMON_CALL CALL_pidfd_send_signal

#ifndef SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV
#define SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV (1U << 5)
#endif

const struct abi host_abis[] = {
#ifdef __x86_64__
	{"SCMP_ARCH_X86_64", SCMP_ARCH_X86_64, AUDIT_ARCH_X86_64, 0, X32_CALL_BASE - 1, 0},
	{"SCMP_ARCH_X32", SCMP_ARCH_X32, AUDIT_ARCH_X86_64, X32_CALL_BASE, UINT32_MAX, 0},
	{"SCMP_ARCH_X86", SCMP_ARCH_X86, AUDIT_ARCH_I386, 0, UINT32_MAX, FIRST_COMMON_CALL},
#else
	{"SCMP_ARCH_AARCH64", SCMP_ARCH_AARCH64, AUDIT_ARCH_AARCH64, 0, UINT32_MAX, 0},
	{"SCMP_ARCH_ARM", SCMP_ARCH_ARM, AUDIT_ARCH_ARM, 0, UINT32_MAX, FIRST_COMMON_CALL},
#endif
};
const size_t host_abi_count = COUNT_OF(host_abis);

const struct filter_word filter_actions[] = {
	{"SCMP_ACT_ALLOW", SECCOMP_RET_ALLOW},
	{"SCMP_ACT_ERRNO", SECCOMP_RET_ERRNO},
	{"SCMP_ACT_KILL", SECCOMP_RET_KILL_THREAD},
	{"SCMP_ACT_KILL_PROCESS", SECCOMP_RET_KILL_PROCESS},
	{"SCMP_ACT_KILL_THREAD", SECCOMP_RET_KILL_THREAD},
	{"SCMP_ACT_LOG", SECCOMP_RET_LOG},
	{"SCMP_ACT_NOTIFY", SECCOMP_RET_USER_NOTIF},
	{"SCMP_ACT_TRACE", SECCOMP_RET_TRACE},
	{"SCMP_ACT_TRAP", SECCOMP_RET_TRAP},
	{},
};

const struct filter_word filter_operators[] = {
	{"SCMP_CMP_EQ", SCMP_CMP_EQ}, {"SCMP_CMP_GE", SCMP_CMP_GE},
	{"SCMP_CMP_GT", SCMP_CMP_GT}, {"SCMP_CMP_LE", SCMP_CMP_LE},
	{"SCMP_CMP_LT", SCMP_CMP_LT}, {"SCMP_CMP_MASKED_EQ", SCMP_CMP_MASKED_EQ},
	{"SCMP_CMP_NE", SCMP_CMP_NE}, {},
};

/* Those that are not among host_abis can make no call here, so they add nothing to a filter. */
const struct filter_word filter_architectures[] = {
	{"SCMP_ARCH_AARCH64"},	   {"SCMP_ARCH_ARM"},	 {"SCMP_ARCH_LOONGARCH64"},
	{"SCMP_ARCH_M68K"},	   {"SCMP_ARCH_MIPS"},	 {"SCMP_ARCH_MIPS64"},
	{"SCMP_ARCH_MIPS64N32"},   {"SCMP_ARCH_MIPSEL"}, {"SCMP_ARCH_MIPSEL64"},
	{"SCMP_ARCH_MIPSEL64N32"}, {"SCMP_ARCH_PARISC"}, {"SCMP_ARCH_PARISC64"},
	{"SCMP_ARCH_PPC"},	   {"SCMP_ARCH_PPC64"},	 {"SCMP_ARCH_PPC64LE"},
	{"SCMP_ARCH_RISCV64"},	   {"SCMP_ARCH_S390"},	 {"SCMP_ARCH_S390X"},
	{"SCMP_ARCH_SH"},	   {"SCMP_ARCH_SHEB"},	 {"SCMP_ARCH_X32"},
	{"SCMP_ARCH_X86"},	   {"SCMP_ARCH_X86_64"}, {},
};

const struct filter_word filter_flags[] = {
	{"SECCOMP_FILTER_FLAG_LOG", SECCOMP_FILTER_FLAG_LOG},
	{"SECCOMP_FILTER_FLAG_SPEC_ALLOW", SECCOMP_FILTER_FLAG_SPEC_ALLOW},
	/* Holds without the bit: the process that loads a filter has one thread. */
	{"SECCOMP_FILTER_FLAG_TSYNC", 0},
	{"SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV", SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV},
	{},
};

static int look_up(const struct filter_word *words, const char *kind, const char *name,
		   uint32_t *value, struct error *err)
{
	for (const struct filter_word *word = words; word->name; word++) {
		if (text_is(word->name, name)) {
			*value = word->value;
			return 0;
		}
	}
	return refuse(err, "unknown %s \"%s\"", kind, name ?: "");
}

static int read_action(const char *name, optional_u32 errno_ret, uint32_t *action,
		       struct error *err)
{
	uint32_t data = errno_ret.set ? errno_ret.value : EPERM;

	if (look_up(filter_actions, "action", name, action, err) < 0)
		return err->code;
	if (*action != SECCOMP_RET_ERRNO && *action != SECCOMP_RET_TRACE)
		return 0;
	if (data > SECCOMP_RET_DATA)
		return refuse(err, "the errno %u is out of range", data);
	*action |= data;
	return 0;
}

static bool repeats_an_argument(const struct oci_syscall_rule *given)
{
	unsigned seen = 0;

	for_each(argument, given->args) {
		unsigned bit = 1U << (argument->index % MAX_CONDITIONS);
		if (seen & bit)
			return true;
		seen |= bit;
	}
	return false;
}

static int read_rule(struct arena *arena, const struct oci_syscall_rule *given,
		     struct rule_set *set, struct error *err)
{
	struct rule rule = {.names = &given->names};
	/* As in runc: a rule that tests an argument twice applies when any one condition holds. */
	bool alternatives = repeats_an_argument(given);

	if (read_action(given->action, given->errno_ret, &rule.action, err) < 0)
		return err->code;
	if (rule.action == SECCOMP_RET_USER_NOTIF) {
		if (string_list_has(&given->names, "write"))
			return refuse(
				err,
				"SCMP_ACT_NOTIFY cannot be used for write, which is needed to hand over the listener");
		set->flags |= SECCOMP_FILTER_FLAG_NEW_LISTENER;
	}
	for_each(argument, given->args) {
		uint32_t op;
		if (argument->index >= MAX_CONDITIONS)
			return refuse(err, "the argument index %u is above %d", argument->index,
				      MAX_CONDITIONS - 1);
		if (look_up(filter_operators, "operator", argument->op, &op, err) < 0)
			return err->code;
		rule.conditions[rule.condition_count++] =
			(struct scmp_arg_cmp){argument->index, op, argument->value,
					      op == SCMP_CMP_MASKED_EQ ? argument->value_two : 0};
		if (alternatives) {
			*array_push(arena, &set->rules) = rule;
			rule.condition_count = 0;
		}
	}
	if (!alternatives)
		*array_push(arena, &set->rules) = rule;
	return 0;
}

static int read_flags(const string_list *names, struct rule_set *set, struct error *err)
{
	/* As in runc: a filter alone does not mitigate speculative store bypass. */
	if (names->count == 0)
		set->flags |= SECCOMP_FILTER_FLAG_SPEC_ALLOW;
	for_each(name, *names) {
		uint32_t flag;
		if (look_up(filter_flags, "flag", *name, &flag, err) < 0)
			return err->code;
		set->flags |= flag;
	}
	/* The kernel refuses it where there is nothing to wait for. */
	if (!(set->flags & SECCOMP_FILTER_FLAG_NEW_LISTENER))
		set->flags &= ~SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV;
	return 0;
}

int rules_from_config(struct arena *arena, const struct oci_seccomp *seccomp, struct rule_set *set,
		      struct error *err)
{
	*set = (struct rule_set){};
	if (read_action(seccomp->default_action, seccomp->default_errno_ret, &set->default_action,
			err) < 0)
		return fail_within(err, "linux.seccomp.defaultAction");
	if (set->default_action == SECCOMP_RET_USER_NOTIF)
		return refuse(err,
			      "linux.seccomp.defaultAction: SCMP_ACT_NOTIFY cannot be the default");
	for_each(name, seccomp->architectures)
		if (look_up(filter_architectures, "architecture", *name, &(uint32_t){0}, err) < 0)
			return fail_within(err, "linux.seccomp.architectures");
	for (size_t i = 0; i < host_abi_count; i++)
		if (i == 0 || string_list_has(&seccomp->architectures, host_abis[i].name))
			set->abis |= 1U << i;
	for (size_t i = 0; i < seccomp->syscalls.count; i++)
		if (read_rule(arena, &seccomp->syscalls.items[i], set, err) < 0)
			return fail_within(err, "linux.seccomp.syscalls[%zu]", i);
	if (read_flags(&seccomp->flags, set, err) < 0)
		return fail_within(err, "linux.seccomp.flags");
	if ((set->flags & SECCOMP_FILTER_FLAG_NEW_LISTENER) &&
	    text_is_empty(seccomp->listener_path))
		return refuse(err, "linux.seccomp.listenerPath: SCMP_ACT_NOTIFY needs one");
	return 0;
}
