/*
 * Turns rules into a program. libseccomp says what they mean; this adds the calls that it has no
 * name for and ENOSYS for newer ones, and lays the result out as a tree.
 */
#pragma once

#include "runtime/linux/seccomp/rules.h"

/* `*warned` says whether a rule that restricts was left out, with a warning, for its name. */
int rules_compile(struct arena *arena, const struct rule_set *set, struct syscall_filter *filter,
		  bool *warned, struct error *err);
