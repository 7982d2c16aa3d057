/* runcage session interpreters and reset. */
#include "cli/output.h"
#include "cli/session.h"
#include "sandbox/session/interpreter.h"

static int run_list(const struct invocation *call, struct error *err)
{
	const struct session_address address = address_of(call);
	auto_session struct session session = NO_SESSION;
	struct arena *arena = call->arena;
	struct json *items = json_add(arena, NULL, NULL, JSON_ARRAY);
	string_list cells = split_words(arena, "NAME KERNEL");
	const bool *as_json = call->options;

	if (session_enter(arena, &address, LOCK_SHARED, &session, err) < 0)
		return err->code;
	const interpreter_list all = session_interpreters(arena, &session.settings);
	session_leave(&session);
	for_each(each, all) {
		struct json *item = json_add(arena, items, NULL, JSON_OBJECT);
		json_add_text(arena, item, "name", each->name);
		json_add_text(arena, item, "kernel", each->kernel);
		*array_push(arena, &cells) = each->name;
		*array_push(arena, &cells) = each->kernel ?: "-";
	}
	return *as_json ? print_json(items, JSON_COMPACT, err) : print_table(&cells, 2, err);
}

static int run_reset(const struct invocation *call, struct error *err)
{
	const struct session_address address = address_of(call);
	const char *name =
		call->arguments.count > 1 ? call->arguments.items[1] : DEFAULT_INTERPRETER;
	auto_session struct session session = NO_SESSION;

	return session_enter(call->arena, &address, LOCK_SHARED, &session, err)
		       ?: session_reset_interpreter(&session, name, err);
}

const struct command session_interpreters_command = {
	"interpreters",
	"ID",
	"List the interpreters of a session",
	.options = session_listing_specs,
	.options_size = sizeof(bool),
	TAKING(1, 1),
	.run = run_list,
};

const struct command session_reset_command = {
	"reset",
	"ID [INTERPRETER]",
	"End an interpreter, and forget its variables",
	"The next `eval` that uses it starts a new one.",
	TAKING(1, 2),
	.run = run_reset,
};
