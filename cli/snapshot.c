/* runcage snapshot: saved sessions, and which options can go with one. */
#include "sandbox/snapshot/snapshot.h"

#include <inttypes.h>

#include "cli/output.h"
#include "cli/session.h"
#include "spec/mount_options.h"

struct list_options {
	bool json;
};

static void add_words(struct arena *arena, const struct option_spec *spec, const void *options,
		      string_list *words)
{
	const void *member = (const char *)options + spec->offset;
	const optional_u64 *number = member;
	string_list values = {};

	if (spec->kind == OPTION_LIST)
		values = *(const string_list *)member;
	else if (spec->kind == OPTION_FLAG && *(const bool *)member)
		*array_push(arena, &values) = "true";
	else if (spec->kind == OPTION_TEXT && *(const char *const *)member)
		*array_push(arena, &values) = *(const char *const *)member;
	else if (spec->kind != OPTION_FLAG && spec->kind != OPTION_TEXT && number->set)
		*array_push(arena, &values) =
			arena_printf(arena, "%" PRIu64 "%s", number->value,
				     spec->kind == OPTION_DURATION ? "ms" : "");
	for_each(value, values)
		*array_push(arena, words) = arena_printf(arena, "--%s=%s", spec->name, *value);
}

string_list session_option_words(struct arena *arena, const struct option_spec *own,
				 const void *options)
{
	const struct option_spec *const tables[] = {own, sandbox_option_specs};
	string_list words = {};

	for_each_in_array(table, tables)
		for (const struct option_spec *spec = *table; spec->name; spec++)
			add_words(arena, spec, options, &words);
	return words;
}

int check_beside_snapshot(struct arena *arena, const struct option_spec *own, const void *options,
			  struct error *err)
{
	if (!((const struct session_options *)options)->snapshot)
		return 0;
	const string_list words = session_option_words(arena, own, options);
	for_each(word, words)
		if (!option_is_among(*word, SNAPSHOT_OPTIONS))
			return refuse(
				err,
				"%.*s cannot go with --snapshot: a session keeps what the snapshot has for that",
				(int)strcspn(*word, "="), *word);
	return 0;
}

static int run_list(const struct invocation *call, struct error *err)
{
	const struct list_options *options = call->options;
	struct arena *arena = call->arena;
	struct json *items = json_add(arena, NULL, NULL, JSON_ARRAY);
	string_list cells = split_words(arena, "NAME SESSION HOLDS IMAGE SIZE CREATED");
	const size_t columns = cells.count;
	snapshot_list snapshots;

	if (snapshots_list(arena, &snapshots, err) < 0)
		return err->code;
	for_each(snapshot, snapshots) {
		struct json *item = json_add(arena, items, NULL, JSON_OBJECT);
		const char *const row[] = {
			snapshot->name,
			snapshot->session,
			snapshot->has_memory ? "memory,files" : "files",
			snapshot->image_name ?: "-",
			arena_printf(arena, "%" PRIu64 "M",
				     (snapshot->bytes + (1 << 20) - 1) >> 20),
			snapshot->created,
		};
		json_add_text(arena, item, "name", snapshot->name);
		json_add_text(arena, item, "session", snapshot->session);
		json_add_bool(arena, item, "memory", snapshot->has_memory);
		json_add_text(arena, item, "image", snapshot->image_name);
		json_add_unsigned(arena, item, "bytes", snapshot->bytes);
		json_add_text(arena, item, "created", snapshot->created);
		for_each_in_array(cell, row)
			*array_push(arena, &cells) = *cell;
	}
	return options->json ? print_json(items, JSON_COMPACT, err)
			     : print_table(&cells, columns, err);
}

static int run_delete(const struct invocation *call, struct error *err)
{
	return snapshot_delete(call->arena, call->arguments.items[0], err);
}

static const struct option_spec list_specs[] = {
	OPTION(FLAG, struct list_options, json, "json", 0, NULL, "print JSON"),
	{},
};

static const struct command *const subcommands[] = {
	&(const struct command){"list", NULL, "List the snapshots", .options = list_specs,
				.options_size = sizeof(struct list_options), TAKING(0, 0),
				.run = run_list},
	&(const struct command){"delete", "NAME",
				"Delete a snapshot, but not the sessions that were opened from it",
				TAKING(1, 1), .run = run_delete},
	NULL,
};

const struct command snapshot_command = {
	.name = "snapshot",
	.arguments = "COMMAND [ARGUMENT...]",
	.summary = "List and delete what `session snapshot` has saved",
	.failure_status = EXIT_OWN_FAILURE,
	.subcommands = subcommands,
};
