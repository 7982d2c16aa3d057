#include "cli/creation.h"
#include "cli/criu_flags.h"
#include "runtime/lifecycle/checkpoint.h"

struct restore_options {
	struct create_options create;
	struct criu_flags criu;
};

#define OWN(...) CRIU_OPTION(struct restore_options, __VA_ARGS__)
#define CREATE(kind, member, ...) OPTION(kind, struct restore_options, create.member, __VA_ARGS__)
static const struct option_spec option_specs[] = {
	CREATE(TEXT, bundle, "bundle", 'b', "DIR",
	       "the folder with config.json (default: this one)"),
	CREATE(FLAG, attach.detach, "detach", 'd', NULL, "return once the container runs"),
	CREATE(FLAG, keep, "keep", 0, NULL, "do not delete the container when it ends"),
	SHARED_CRIU_OPTIONS(struct restore_options),
	OWN(TEXT, lsm_profile, "lsm-profile", 0, "TYPE:LABEL",
	    "another AppArmor profile or SELinux label"),
	OWN(TEXT, lsm_mount_context, "lsm-mount-context", 0, "LABEL",
	    "another SELinux context for its mounts"),
	CREATE(FLAG, no_pivot, "no-pivot", 0, NULL, "accepted, for runc's sake"),
	CREATE(FLAG, no_subreaper, "no-subreaper", 0, NULL, "accepted, for runc's sake"),
	{},
};

static int run_restore(const struct invocation *call, struct error *err)
{
	auto_creation struct creation creation = NO_CREATION;
	struct restore_options *options = call->options;
	struct prepared_restore prepared;
	struct create_request create;

	if (criu_flags_settle(call, &options->criu, err) < 0 ||
	    creation_request(call, &create, err) < 0)
		return err->code;
	/* The image's processes cannot be told of a new socket. */
	create.notify = false;
	const struct restore_request request = {options->criu.options};
	if (container_prepare_restore(call->arena, &create, &request, &prepared, err) < 0 ||
	    creation_attach(&options->create, prepared.container.config, &creation, err) < 0 ||
	    container_restore(call->arena, &prepared, &creation.attachment.io, &creation.container,
			      &creation.init, err) < 0)
		return err->code;
	if (attachment_announce(&creation.attachment, &creation.init, "standard", err) < 0)
		return creation_give_up(&creation, err);
	container_unlock(&creation.container);
	return options->create.attach.detach
		       ? 0
		       : creation_stay_with(&creation, options->create.keep, err);
}

const struct command restore_command = {
	.name = "restore",
	TAKES_ONE_ID,
	.summary = "Make a running container from a checkpoint",
	.details =
		"It keeps the profile of the checkpoint, which may not be looser than the present one.",
	.options = option_specs,
	.shared_options = attach_option_specs,
	.options_size = sizeof(struct restore_options),
	.run = run_restore,
};
