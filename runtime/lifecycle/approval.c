#include "runtime/lifecycle/approval.h"

#include "hooks/run.h"

static const enum oci_hook_kind approving_kinds[] = {HOOK_PRESTART, HOOK_CREATE_RUNTIME};

bool profile_has_approver(const struct profile *profile)
{
	for_each_in_array(kind, approving_kinds)
		for_each(hook, profile->hooks.of[*kind])
			if (hook_is_approver(*kind, hook))
				return true;
	return false;
}

static struct json *describe(const struct container *container, const struct approval *approval)
{
	struct arena *arena = container->arena;
	const struct oci_process *given = approval->process ?: container->config->process;
	struct oci_process process = given ? *given : (struct oci_process){};

	if (approval->command)
		process.args = *approval->command;
	struct json *request = request_describe(arena, container->id, approval->action,
						container->config, &process, container->profile);
	if (approval->image)
		json_add_text(arena, request, "image", approval->image);
	if (approval->code)
		json_add_text(arena, request, "code", approval->code);
	if (approval->files)
		json_attach(request, "files", approval->files);
	return request;
}

int container_approve(const struct container *container, const struct approval *approval,
		      struct error *err)
{
	if (!profile_has_approver(container->profile))
		return 0;
	struct json *state = container_state(
		container, container->dir < 0 ? STATUS_CREATING : container_status(container));

	json_attach(state, "request", describe(container, approval));
	for_each_in_array(kind, approving_kinds) {
		const struct hook_call call = {*kind, state, "/", .interruptible = true};
		struct error why;
		for_each(hook, container->profile->hooks.of[*kind])
			if (hook_is_approver(*kind, hook) && hook_run(hook, &call, &why) < 0)
				return fail_saying(err, -EACCES, "the %s was not approved: %s",
						   approval->action,
						   text_after(why.message, "exit status 1: ")
							   ?: why.message);
	}
	return 0;
}
