/* `runcage features`. */
#include "runtime/lifecycle/features.h"
#include "cli/command.h"
#include "cli/output.h"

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
