#include "cli/criu_flags.h"

#include "base/path.h"
#include "spec/config.h"

int criu_flags_settle(const struct invocation *call, struct criu_flags *flags, struct error *err)
{
	struct criu_options *options = &flags->options;
	const char *here = path_resolve(call->arena, ".");

	empty_means_absent(&options->image_path);
	empty_means_absent(&options->work_path);
	empty_means_absent(&options->parent_path);
	if (!here)
		return fail(err, -errno, "find the working directory");
	options->program = call->global->criu;
	options->verbose = call->global->debug;
	options->image_path = path_absolute(call->arena, here, options->image_path ?: "checkpoint");
	if (options->work_path)
		options->work_path = path_absolute(call->arena, here, options->work_path);
	return cgroup_mode_from_name(flags->cgroup_mode, &options->cgroup_mode, err);
}
