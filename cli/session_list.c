/* runcage session list. It takes no lock, and wakes nothing. */
#include "cli/output.h"
#include "cli/session.h"
#include "runtime/lifecycle/lifecycle.h"
#include "sandbox/session/waiting.h"
#include "sandbox/storage/disk.h"

struct list_options {
	bool json;
};

struct row {
	const char *id, *status, *image, *storage, *isolation, *created;
};
typedef ARRAY(struct row) row_list;

static void describe_root(struct arena *arena, const struct oci_config *config, struct row *row)
{
	const char *disk = disk_of(arena, config);
	struct disk_facts facts = {.in_memory = !disk};
	struct error failure;

	if (disk && disk_describe(arena, disk, &facts, &failure) < 0 && failure.code != -ENOENT)
		warning("session %s: %s", row->id, failure.message);
	row->image = facts.image_name;
	row->storage = facts.in_memory ? "memory" : "disk";
}

static const char *status_of(const struct container *container)
{
	enum container_status status = container_status(container);

	if (status != STATUS_PAUSED)
		return container_status_name(status);
	return container_is_hibernated(container) ? "hibernated" : "frozen";
}

static int add_if_session(const struct invocation *call, const char *id, row_list *rows,
			  struct error *err)
{
	auto_container struct container container = NO_CONTAINER;

	if (container_open_folder(call->arena, call->global->root, id, &container, err) < 0)
		return err->code;
	if (faccessat(container.dir, SESSION_FILE, F_OK, 0) < 0)
		return 0;
	if (container_lock(&container, UNLOCKED, err) < 0 ||
	    container_read_config(&container, err) < 0)
		return err->code;
	struct row *row = array_push(call->arena, rows);
	*row = (struct row){id, status_of(&container), .created = container.record.created,
			    .isolation = container_tier(&container)->name};
	describe_root(call->arena, container.config, row);
	return 0;
}

/* Those that a reboot has left on disk. A call wakes them as it does any other. */
static void add_waiting(const struct invocation *call, row_list *rows)
{
	waiting_list waiting = {};
	struct error failure;

	if (session_list_waiting(call->arena, call->global->root, &waiting, &failure) < 0)
		warning("%s", failure.message);
	for_each(session, waiting) {
		struct row *row = array_push(call->arena, rows);
		const char *status = session->has_memory ? "hibernated" : "files-only";
		*row = (struct row){session->id, status, .created = session->created,
				    .isolation =
					    tiers[session->blueprint.profile->isolation]->name};
		describe_root(call->arena, session->blueprint.config, row);
	}
}

static int compare_ids(const void *one, const void *other)
{
	return strcmp(((const struct row *)one)->id, ((const struct row *)other)->id);
}

static int print_as_json(struct arena *arena, const row_list *rows, struct error *err)
{
	struct json *list = json_add(arena, NULL, NULL, JSON_ARRAY);

	for_each(row, *rows) {
		struct json *entry = json_add(arena, list, NULL, JSON_OBJECT);
		json_add_text(arena, entry, "id", row->id);
		json_add_text(arena, entry, "status", row->status);
		json_add_text(arena, entry, "image", row->image);
		json_add_text(arena, entry, "storage", row->storage);
		json_add_text(arena, entry, "isolation", row->isolation);
		json_add_text(arena, entry, "created", row->created);
	}
	return print_json(list, JSON_COMPACT, err);
}

static int print_as_table(struct arena *arena, const row_list *rows, struct error *err)
{
	static const char *const titles[] = {"ID",	"STATUS",    "IMAGE",
					     "STORAGE", "ISOLATION", "CREATED"};
	string_list cells = {};

	for_each_in_array(title, titles)
		*array_push(arena, &cells) = *title;
	for_each(row, *rows) {
		const char *const line[] = {row->id,	  row->status,	  row->image ?: "-",
					    row->storage, row->isolation, row->created};
		for_each_in_array(cell, line)
			*array_push(arena, &cells) = *cell;
	}
	return print_table(&cells, COUNT_OF(titles), err);
}

static int run_list(const struct invocation *call, struct error *err)
{
	const struct list_options *options = call->options;
	row_list rows = {};
	string_list ids;

	if (container_list(call->arena, call->global->root, &ids, err) < 0)
		return err->code;
	for_each(id, ids) {
		struct error failure;
		/* One that is damaged must not hide the others. A missing one is being closed. */
		if (add_if_session(call, *id, &rows, &failure) < 0 && failure.code != -ENOENT)
			warning("%s", failure.message);
	}
	add_waiting(call, &rows);
	if (rows.count > 1)
		qsort(rows.items, rows.count, sizeof(struct row), compare_ids);
	return (options->json ? print_as_json : print_as_table)(call->arena, &rows, err);
}

static const struct option_spec list_specs[] = {
	OPTION(FLAG, struct list_options, json, "json", 0, NULL, "print an array of objects"),
	{},
};

const struct command session_list_command = {
	"list",
	"",
	"List the sessions, without waking any",
	.options = list_specs,
	.options_size = sizeof(struct list_options),
	TAKING(0, 0),
	.run = run_list,
};
