/* Runs OCI hooks, in the namespaces of whoever calls. */
#pragma once

#include "spec/config.h"

struct hook_call {
	enum oci_hook_kind kind;
	/* For their standard input. */
	const struct json *state;
	/* NULL for the caller's. */
	const char *directory;
	/* For a hook that lists none; NULL for the caller's. */
	const string_list *env;
	/* What ends a hook early, as in struct program. */
	bool interruptible;
	int subject;
};

int hook_run(const struct oci_hook *hook, const struct hook_call *call, struct error *err);

/* Stops at the first that fails, except that a poststop hook's failure is only a warning. */
int hooks_run(const struct oci_hooks *hooks, const struct hook_call *call, struct error *err);

bool hooks_exist(const struct oci_hooks *hooks);
