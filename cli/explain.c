/* `runcage explain`: what the profile changes or refuses in a bundle, or did in a container. */
#include "cli/command.h"
#include "cli/output.h"
#include "runtime/lifecycle/lifecycle.h"

struct explain_options {
	const char *bundle;
	bool json;
};

static int print_changes(struct arena *arena, const struct profile *profile,
			 const change_list *changes, struct error *err)
{
	string_list lines = {};

	*array_push(arena, &lines) = arena_printf(
		arena, "The profile %s %s", profile->name,
		changes->count ? "changes these fields (asked -> given):" : "changes no field.");
	for_each(change, *changes)
		*array_push(arena, &lines) =
			arena_printf(arena, "%s: %s -> %s (%s)", change->field, change->asked,
				     change->given, change->reason);
	if (profile->hardened)
		*array_push(arena, &lines) =
			"It also filters system calls through runcage's allowlist, which is not a field.";
	return print_table(&lines, 1, err);
}

static int print_config(struct arena *arena, const struct oci_config *config, struct error *err)
{
	return print_json(schema_encode(arena, &oci_config_schema, config), JSON_INDENTED, err);
}

static int explain_container(const struct invocation *call, const char *id, struct error *err)
{
	const struct explain_options *options = call->options;
	auto_container struct container container = NO_CONTAINER;
	change_list changes = {};

	if (container_open(call->arena, call->global->root, id, UNLOCKED, &container, err) < 0 ||
	    container_read_config(&container, err) < 0)
		return err->code;
	if (options->json)
		return print_config(call->arena, container.config, err);
	return container_read_changes(&container, &changes, err)
		       ?: print_changes(call->arena, container.profile, &changes, err);
}

static int explain_bundle(const struct invocation *call, struct error *err)
{
	const struct explain_options *options = call->options;
	struct prepared_container prepared = {};
	struct profile profile;
	const struct create_request request = {
		.root = call->global->root,
		.id = "explain",
		.bundle = options->bundle ? options->bundle : ".",
		.profile = &profile,
		.rootless = call->global->rootless,
		.systemd_cgroup = call->global->systemd_cgroup,
	};

	if (profile_load(call->arena, call->global->profile, &profile, err) < 0)
		return err->code;
	int result = container_prepare(call->arena, &request, &prepared, err);
	if (result == 0)
		return options->json ? print_config(call->arena, prepared.config, err)
				     : print_changes(call->arena, &profile, &prepared.changes, err);
	/* `run` stops at the first refusal; here all of them are shown before it. */
	if (!options->json && prepared.changes.count > 0)
		print_changes(call->arena, &profile, &prepared.changes, &(struct error){});
	return result;
}

static int run_explain(const struct invocation *call, struct error *err)
{
	const struct explain_options *options = call->options;

	if (call->arguments.count == 0)
		return explain_bundle(call, err);
	if (options->bundle)
		return refuse(err, "explain takes a container or --bundle, not both");
	return explain_container(call, call->arguments.items[0], err);
}

static const struct option_spec options[] = {
	OPTION(TEXT, struct explain_options, bundle, "bundle", 'b', "DIR",
	       "the bundle to explain (default: the current folder)"),
	OPTION(FLAG, struct explain_options, json, "json", 0, NULL,
	       "print the effective config.json instead"),
	{},
};

const struct command explain_command = {
	.name = "explain",
	.arguments = "[ID]",
	.summary = "Show what the profile changes or refuses, and why",
	.details =
		"Explains a bundle without running it, or with ID a container that exists.\nExits with 1 if the bundle would be refused.",
	.options = options,
	.options_size = sizeof(struct explain_options),
	.max_arguments = 1,
	.run = run_explain,
};
