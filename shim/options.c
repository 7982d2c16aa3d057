#include "shim/options.h"

#include "base/path.h"
#include "runtime/state/container.h"

/*
 * Of the fields that the message leaves out, containerd acts on CriuImagePath and the task API's
 * itself. IoUid and IoGid are for the pipes, which go to the process's user in any case.
 */
static void warn_of_idle_options(const Wire__RuncOptions *runc, bool names_runcage)
{
	const struct {
		const char *name;
		const char *value;
		const char *instead;
	} idle[] = {
		{"BinaryName", names_runcage ? "" : runc->binary_name,
		 "the shim runs no other runtime, and only runcage-NAME picks a profile"},
		{"Root", runc->root, "the state is in " DEFAULT_STATE_ROOT},
		{"ShimCgroup", runc->shim_cgroup, "the shim stays in containerd's cgroup"},
		{"CriuPath", runc->criu_path, "criu is looked for in containerd's PATH"},
	};

	for_each_in_array(option, idle)
		if (*option->value)
			warning("the runtime's option %s (%.200s) has no effect: %s", option->name,
				option->value, option->instead);
}

/*
 * containerd sends either a ConfigPath or runc's options. There BinaryName picks the profile that
 * runcage would under that name, though no such program need exist. Any other type is refused,
 * since that might have named a profile.
 */
int handler_options_read(struct arena *arena, const Wire__Any *any, struct handler_options *options,
			 struct error *err)
{
	*options = (struct handler_options){
		.runc = message_new(arena, &wire__runc_options__descriptor)};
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
	options->runc = any_unpack(arena, any, "containerd.runc.v1.Options",
				   &wire__runc_options__descriptor);
	if (!options->runc)
		return refuse(err, "the runtime's options, of type %s, cannot be read",
			      any->type_url);

	const char *program = path_last(options->runc->binary_name);
	options->profile = text_after(program, "runcage-");
	warn_of_idle_options(options->runc, options->profile || text_is(program, "runcage"));
	return 0;
}
