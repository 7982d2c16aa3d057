/* Runs OCI hooks, in the namespaces of whoever calls. */
#pragma once

#include "spec/profile.h"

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

/* What an approver is told about the thing that is to run: an object, to which a caller may add. */
struct json *request_describe(struct arena *arena, const char *id, const char *action,
			      const struct oci_config *config, const struct oci_process *process,
			      const struct profile *profile);
