/* `runcage explain`: what the profile changes or refuses in a bundle, or did in a container,
 * and why that has ended. */
#include <signal.h>

#include "cli/command.h"
#include "cli/output.h"
#include "runtime/lifecycle/lifecycle.h"
#include "runtime/state/history.h"

/* Podman, Docker and Kubernetes make ids of this many hex digits, and show the first few. */
#define ENGINE_ID_DIGITS 64
#define SHORTEST_PREFIX 4

struct explain_options {
	const char *bundle;
	bool json;
	bool ending;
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

static const char *tell_cause(struct arena *arena, const struct end_report *report)
{
	static const char *const causes[][2] = {
		{"timeout", "runcage killed it at its time limit"},
		{"lifetime", "runcage killed it at the end of its lifetime"},
		{"memory", "It was killed, having run out of memory"},
		{"wake", "It hibernated, and could not wake"},
		{"runcage", "runcage killed it"},
		{"delete", "It was deleted before it had ended"},
		{"start", "It could not be started"},
		{"unknown",
		 "It exited or was killed, and its parent, such as an engine, has the status"},
	};
	int status = report->exit_status.value;

	for_each_in_array(cause, causes)
		if (text_is((*cause)[0], report->cause))
			return (*cause)[1];
	return status > 128 && status < 128 + NSIG
		       ? arena_printf(arena, "It ended with status %d, as after signal %d", status,
				      status - 128)
		       : arena_printf(arena, "It exited with status %d", status);
}

static int print_end(struct arena *arena, const struct end_report *report, struct error *err)
{
	string_list lines = {};

	*array_push(arena, &lines) =
		report->deleted ? arena_printf(arena, "Container %s was deleted at %s.", report->id,
					       report->deleted)
				: arena_printf(arena, "Container %s has stopped.", report->id);
	*array_push(arena, &lines) = arena_printf(arena, "%s.", tell_cause(arena, report));
	for_each(reason, report->reasons)
		*array_push(arena, &lines) = arena_printf(arena, "- %s", *reason);
	if (report->counters_are_lost)
		*array_push(arena, &lines) =
			"Whether it hit a limit on memory or tasks is not known: systemd had removed its cgroup.";
	else if (report->limits_hit.count == 0)
		*array_push(arena, &lines) = "It hit no limit on time, memory or tasks.";
	return print_table(&lines, 1, err);
}

static int print_end_as_json(struct arena *arena, const struct end_report *report,
			     struct error *err)
{
	struct json *root = json_add(arena, NULL, NULL, JSON_OBJECT);

	json_add_text(arena, root, "id", report->id);
	json_add_text(arena, root, "deleted", report->deleted);
	json_add_text(arena, root, "cause", report->cause);
	if (report->exit_status.set)
		json_add_signed(arena, root, "exit_status", report->exit_status.value);
	else
		json_add(arena, root, "exit_status", JSON_NULL);
	json_add_list(arena, root, "limits_hit", &report->limits_hit);
	json_add_bool(arena, root, "counters_lost", report->counters_are_lost);
	json_add_list(arena, root, "reasons", &report->reasons);
	return print_json(root, JSON_INDENTED, err);
}

static int explain_end(const struct invocation *call, const struct end_report *report,
		       struct error *err)
{
	const struct explain_options *options = call->options;

	return (options->json ? print_end_as_json : print_end)(call->arena, report, err);
}

static int explain_container(const struct invocation *call, struct container *container,
			     struct error *err)
{
	const struct explain_options *options = call->options;
	enum container_status status = container_status(container);
	change_list changes = {};
	struct end_report report;

	if (options->ending && status != STATUS_STOPPED)
		return refuse(err, "container %s has not ended: it is %s", container->id,
			      container_status_name(status));
	if (!options->ending) {
		if (container_read_config(container, err) < 0)
			return err->code;
		if (options->json)
			return print_config(call->arena, container->config, err);
		if (container_read_changes(container, &changes, err) < 0 ||
		    print_changes(call->arena, container->profile, &changes, err) < 0)
			return err->code;
	}
	if (status != STATUS_STOPPED)
		return 0;
	container_report_end(container, &report);
	/* A delete takes the counters away as they are read, and has the whole story. */
	if (container_is_deleted(container))
		return fail_saying(err, -ENOENT, "container %s has been deleted", container->id);
	return explain_end(call, &report, err);
}

/* Only an engine's ids have short forms: among chosen names, `web` must not find `web2`. */
static int complete_id(const struct invocation *call, const end_reports *deleted, const char **id,
		       struct error *err)
{
	const char *prefix = *id, *found = NULL;
	string_list ids;

	if (container_list(call->arena, call->global->root, &ids, err) < 0)
		return err->code;
	for_each(report, *deleted)
		*array_push(call->arena, &ids) = report->id;
	if (strlen(prefix) < SHORTEST_PREFIX || string_list_has(&ids, prefix))
		return 0;
	for_each(other, ids) {
		if (!text_after(*other, prefix) ||
		    strspn(*other, "0123456789abcdef") != ENGINE_ID_DIGITS)
			continue;
		if (found && !text_is(found, *other))
			return refuse(err, "%s is the start of more than one id: %s and %s", prefix,
				      found, *other);
		*id = found = *other;
	}
	return 0;
}

static int explain_existing(const struct invocation *call, const char *id, struct error *err)
{
	auto_container struct container container = NO_CONTAINER;

	return container_open(call->arena, call->global->root, id, UNLOCKED, &container, err)
		       ?: explain_container(call, &container, err);
}

static int explain_id(const struct invocation *call, const char *id, struct error *err)
{
	const char *whole = id;
	end_reports deleted;
	int result = explain_existing(call, id, err);

	if (result != -ENOENT)
		return result;
	if (history_read(call->arena, call->global->root, &deleted, err) < 0 ||
	    complete_id(call, &deleted, &whole, err) < 0)
		return err->code;
	if (whole != id)
		return explain_id(call, whole, err);
	for_each(report, deleted)
		if (text_is(report->id, id))
			return explain_end(call, report, err);
	return result;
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
		return options->ending ? refuse(err, "--ending takes the id of a container")
				       : explain_bundle(call, err);
	if (options->bundle)
		return refuse(err, "explain takes a container or --bundle, not both");
	const char *id = call->arguments.items[0];
	/* kubectl prints it with this prefix. */
	return explain_id(call, text_after(id, "containerd://") ?: id, err);
}

static const struct option_spec options[] = {
	OPTION(TEXT, struct explain_options, bundle, "bundle", 'b', "DIR",
	       "the bundle to explain (default: the current folder)"),
	OPTION(FLAG, struct explain_options, json, "json", 0, NULL,
	       "print JSON: the effective config.json, or how it has ended"),
	OPTION(FLAG, struct explain_options, ending, "ending", 0, NULL,
	       "only say how the container has ended"),
	{},
};

const struct command explain_command = {
	.name = "explain",
	.arguments = "[ID]",
	.summary = "Show what the profile changes or refuses, and why a container ended",
	.details =
		"Explains a bundle without running it, or with ID a container, even one that has been deleted.\nExits with 1 if the bundle would be refused.",
	.options = options,
	.options_size = sizeof(struct explain_options),
	.max_arguments = 1,
	.run = run_explain,
};
