#include "shim/options.h"

#include "runtime/state/container.h"
#include "shim/wire/task.pb-c.h"

/*
 * Of the fields that the message leaves out, containerd acts on CriuImagePath and the task API's
 * itself. IoUid and IoGid are for the pipes, which go to the process's user in any case.
 */
static void warn_of_idle_options(const Wire__RuncOptions *runc)
{
	const struct {
		const char *name;
		const char *value;
		const char *instead;
	} idle[] = {
		{"BinaryName", runc->binary_name,
		 "the shim runs no other runtime, and only ConfigPath picks a profile"},
		{"Root", runc->root, "the state is in " DEFAULT_STATE_ROOT},
		{"ShimCgroup", runc->shim_cgroup, "the shim stays in containerd's cgroup"},
		{"CriuPath", runc->criu_path, "criu is looked for in containerd's PATH"},
	};

	for_each_in_array(option, idle)
		if (*option->value)
			warning("the runtime's option %s (%.200s) has no effect: %s", option->name,
				option->value, option->instead);
}

int runtime_options_read(struct arena *arena, const Wire__Any *any, struct runtime_options *options,
			 struct error *err)
{
	*options = (struct runtime_options){};
	if (!any || any->value.len == 0)
		return 0;

	const Wire__RuntimeOptions *generic = any_unpack(arena, any, "runtimeoptions.v1.Options",
							 &wire__runtime_options__descriptor);
	if (generic) {
		options->profile = text_or_null(generic->config_path);
		if (!options->profile && generic->config_body.len > 0)
			warning("the runtime's options have no ConfigPath, and no other has an effect");
		return 0;
	}
	const Wire__RuncOptions *runc = any_unpack(arena, any, "containerd.runc.v1.Options",
						   &wire__runc_options__descriptor);
	if (!runc)
		return refuse(err, "the runtime's options, of type %s, cannot be read",
			      any->type_url);
	warn_of_idle_options(runc);
	options->no_pivot = runc->no_pivot_root;
	options->no_new_keyring = runc->no_new_keyring;
	options->systemd_cgroup = runc->systemd_cgroup;
	options->criu_work_path = text_or_null(runc->criu_work_path);
	return 0;
}
