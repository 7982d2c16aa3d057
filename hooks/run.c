#include "hooks/run.h"

#include "base/clock.h"
#include "base/program.h"

int hook_run(const struct oci_hook *hook, const struct hook_call *call, struct error *err)
{
	auto_buffer struct buffer state = {};
	const struct program program = {
		.path = hook->path,
		.args = hook->args,
		.env = hook->env.count ? &hook->env : call->env,
		.directory = call->directory,
		.input = &state,
		.deadline = hook->timeout.set ? clock_now_ms() + 1000LL * hook->timeout.value
					      : NO_DEADLINE,
		.interruptible = call->interruptible,
		.subject = call->subject,
	};

	json_write(call->state, JSON_COMPACT, &state);
	return program_run(&program, err);
}

int hooks_run(const struct oci_hooks *hooks, const struct hook_call *call, struct error *err)
{
	for_each(hook, hooks->of[call->kind]) {
		struct error failure;
		if (hook_run(hook, call, &failure) == 0)
			continue;
		(void)fail_within(&failure, "run the %s hook %s", hook_kind_name(call->kind),
				  hook->path);
		if (call->kind != HOOK_POSTSTOP) {
			*err = failure;
			return failure.code;
		}
		warning("%s", failure.message);
	}
	return 0;
}

bool hooks_exist(const struct oci_hooks *hooks)
{
	for_each_in_array(list, hooks->of)
		if (list->count)
			return true;
	return false;
}
