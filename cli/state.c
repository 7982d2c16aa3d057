/* `state` and `list`. */
#include <pwd.h>
#include <sys/stat.h>

#include "cli/command.h"
#include "cli/output.h"

struct list_options {
	const char *format;
	bool quiet;
};

static const char *owner_of(const struct container *container)
{
	struct stat status;

	if (fstat(container->dir, &status) < 0)
		return "";
	const struct passwd *user =
		status.st_uid ? getpwuid(status.st_uid) : &(struct passwd){"root"};
	return user ? arena_string(container->arena, user->pw_name)
		    : arena_printf(container->arena, "#%u", status.st_uid);
}

static struct json *describe(struct container *container)
{
	struct error failure;

	/* A missing one means that the container is being deleted. */
	if (container_read_config(container, &failure) < 0 && failure.code != -ENOENT)
		warning("%s", failure.message);
	struct json *state = container_state(container, container_status(container));
	json_add_text(container->arena, state, "owner", owner_of(container));
	return state;
}

static int run_state(const struct invocation *call, struct error *err)
{
	auto_container struct container container = NO_CONTAINER;

	return open_named_container(call, UNLOCKED, &container, err)
		       ?: print_json(describe(&container), JSON_INDENTED, err);
}

static int print_states(struct arena *arena, const struct json *states, bool quiet,
			struct error *err)
{
	static const char *const columns[][2] = {
		{"ID", "id"},	      {"PID", "pid"},	      {"STATUS", "status"},
		{"BUNDLE", "bundle"}, {"CREATED", "created"}, {"OWNER", "owner"},
	};
	size_t count = quiet ? 1 : COUNT_OF(columns);
	string_list cells = {};

	for (size_t i = 0; !quiet && i < count; i++)
		*array_push(arena, &cells) = columns[i][0];
	json_for_each(state, states)
		for (size_t i = 0; i < count; i++)
			*array_push(arena, &cells) = json_get(state, columns[i][1])->text;
	return print_table(&cells, count, err);
}

static int run_list(const struct invocation *call, struct error *err)
{
	const struct list_options *options = call->options;
	const char *format = options->format ?: "table";
	struct json *states = json_add(call->arena, NULL, NULL, JSON_ARRAY);
	string_list ids;

	if (!text_is(format, "table") && !text_is(format, "json"))
		return refuse(err, "--format: \"%s\" is not table or json", format);
	if (container_list(call->arena, call->global->root, &ids, err) < 0)
		return err->code;
	for_each(id, ids) {
		auto_container struct container container = NO_CONTAINER;
		struct error failure;
		/* One damaged container must not hide the others. */
		if (container_open(call->arena, call->global->root, *id, UNLOCKED, &container,
				   &failure) == 0)
			json_attach(states, NULL, describe(&container));
		else if (failure.code != -ENOENT)
			warning("%s", failure.message);
	}
	if (options->quiet || text_is(format, "table"))
		return print_states(call->arena, states, options->quiet, err);
	/* runc prints null for no containers, and scripts test for that. */
	return print_json(states->size ? states : &(struct json){JSON_NULL}, JSON_COMPACT, err);
}

const struct command state_command = {
	.name = "state",
	TAKES_ONE_ID,
	.summary = "Print a container's state as JSON",
	.run = run_state,
};

static const struct option_spec list_option_specs[] = {
	OPTION(TEXT, struct list_options, format, "format", 'f', "table|json", "how to print them"),
	OPTION(FLAG, struct list_options, quiet, "quiet", 'q', NULL, "print only the ids"),
	{},
};

const struct command list_command = {
	.name = "list",
	.summary = "List the containers of the state root",
	.options = list_option_specs,
	.options_size = sizeof(struct list_options),
	.run = run_list,
};
