/* Clears away what nothing refers to. Where a record cannot be read, all that it may name stays. */
#include <inttypes.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/random.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/string_set.h"
#include "sandbox/image/catalog.h"

static int open_unless_held(const struct catalog *catalog, const char *path)
{
	return catalog_hold(catalog, path, LOCK_EX, 0);
}

/* Whole or not at all, for whoever looks. The sweep then takes its time, without the lock. */
static bool discard(const struct catalog *catalog, const char *path)
{
	uint64_t number = 0;

	return getrandom(&number, sizeof(number), 0) > 0 &&
	       renameat(catalog->dir, path, catalog->dir,
			arena_printf(catalog->arena, "drafts/old-%016" PRIx64, number)) == 0;
}

static bool find_named(const struct catalog *catalog, struct string_set *ids)
{
	string_list files = {};
	struct name_record record;
	struct error ignored;

	if (catalog_entries(catalog, "names", &files) < 0)
		return false;
	for_each(file, files) {
		if (catalog_read_name(catalog, *file, &record, &ignored) < 0)
			return false;
		string_set_add(ids, record.id);
	}
	return true;
}

static bool discard_content(const struct catalog *catalog, const char *id)
{
	const char *path = arena_printf(catalog->arena, "contents/%s", id);
	auto_close int held = open_unless_held(catalog, path);
	string_list users = {};

	return held >= 0 && leases_read(catalog, id, &users) == 0 && users.count == 0 &&
	       discard(catalog, path);
}

/* Returns whether `layers` has those of all contents that stay. */
static bool collect_contents(const struct catalog *catalog, struct string_set *layers)
{
	auto_string_set struct string_set named = {};
	struct content_record record;
	string_list ids = {};
	struct error ignored;
	bool is_complete = true;

	if (!find_named(catalog, &named) || catalog_entries(catalog, "contents", &ids) < 0)
		return false;
	for_each(id, ids) {
		if (!string_set_has(&named, *id) && discard_content(catalog, *id))
			continue;
		is_complete &= catalog_read_content(catalog, *id, &record, &ignored) == 0;
		for_each(layer, record.layers)
			string_set_add(layers, *layer);
	}
	return is_complete;
}

static void collect_layers(const struct catalog *catalog, const struct string_set *needed)
{
	struct arena *arena = catalog->arena;
	string_list entries = {};

	catalog_entries(catalog, "layers", &entries);
	for_each(entry, entries) {
		const char *key = arena_copy(arena, *entry, strcspn(*entry, "."));
		const char *path = arena_printf(arena, "layers/%s", key);
		if (!is_key(key) || string_set_has(needed, key))
			continue;
		auto_close int held = open_unless_held(catalog, path);
		if (held == -ENOENT || (held >= 0 && discard(catalog, path)))
			unlinkat(catalog->dir, arena_printf(arena, "%s" SIZE_SUFFIX, path), 0);
	}
}

static int sweep(const struct catalog *catalog, struct error *err)
{
	string_list drafts = {};
	int result = 0;

	catalog_entries(catalog, "drafts", &drafts);
	for_each(draft, drafts) {
		const char *path = arena_printf(catalog->arena, "drafts/%s", *draft);
		auto_close int held = open_unless_held(catalog, path);
		/* After a power cut, half a layer must not be back in its old place. */
		if (held >= 0 && fsync(held) == 0 && catalog_remove(catalog, path, err) < 0)
			result = err->code;
	}
	return result;
}

int catalog_collect(const struct catalog *catalog, struct error *err)
{
	auto_string_set struct string_set layers = {};
	auto_close int lock = catalog_lock(catalog, err);

	if (lock < 0)
		return lock;
	if (collect_contents(catalog, &layers))
		collect_layers(catalog, &layers);
	close_fd(&lock);
	return sweep(catalog, err);
}
