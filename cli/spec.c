/* `spec` and `features`: a config.json to start from, and what one may hold. */
#include <linux/magic.h>
#include <sys/vfs.h>

#include "base/file.h"
#include "cli/command.h"
#include "cli/output.h"
#include "runtime/lifecycle/lifecycle.h"
#include "spec/example.h"

struct spec_options {
	const char *bundle;
	bool rootless;
};

static int run_spec(const struct invocation *call, struct error *err)
{
	const struct spec_options *options = call->options;
	const char *bundle = text_is_empty(options->bundle) ? "." : options->bundle;
	struct statfs cgroups;
	const struct example_options wanted = {
		.cgroup_namespace = statfs("/sys/fs/cgroup", &cgroups) == 0 &&
				    cgroups.f_type == CGROUP2_SUPER_MAGIC,
		.rootless = options->rootless,
		.uid = geteuid(),
		.gid = getegid(),
	};

	const char *path = arena_printf(call->arena, "%s/config.json", bundle);
	auto_close int fd = or_errno(open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
	if (fd == -EEXIST)
		return fail_saying(err, fd, "%s exists; remove it first", path);
	if (fd < 0)
		return fail(err, fd, "create %s", path);
	const struct oci_config *config = config_example(call->arena, &wanted);
	int result = json_write_fd(schema_encode(call->arena, &oci_config_schema, config),
				   JSON_INDENTED, fd);
	if (result == 0)
		return 0;
	unlink(path);
	return fail(err, result, "write %s", path);
}

static const struct option_spec options[] = {
	OPTION(TEXT, struct spec_options, bundle, "bundle", 'b', "DIR",
	       "the bundle to write it in (default: the current folder)"),
	OPTION(FLAG, struct spec_options, rootless, "rootless", 0, NULL,
	       "for a container that an ordinary user runs"),
	{},
};

const struct command spec_command = {
	.name = "spec",
	.summary = "Write a new config.json",
	.details = "It runs sh on a terminal, in the folder rootfs of the bundle.",
	.options = options,
	.options_size = sizeof(struct spec_options),
	.run = run_spec,
};

static int run_features(const struct invocation *call, struct error *err)
{
	return print_json(features_describe(call->arena, call->global->criu), JSON_INDENTED, err);
}

const struct command features_command = {
	.name = "features",
	.summary = "print what this build supports, as JSON",
	.details = "A hardened profile refuses some of it; see runcage-profile(5).",
	.run = run_features,
};
