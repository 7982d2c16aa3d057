/* The folder in which a pull makes everything, and the step that moves that into the catalog. */
#include <inttypes.h>
#include <stdio.h>
#include <sys/file.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/number.h"
#include "sandbox/image/puller/puller.h"

#define NEW_NAME "name"

int draft_claim(struct pull *pull, struct error *err)
{
	const struct catalog *catalog = &pull->catalog;
	const char *path =
		arena_printf(pull->arena, "drafts/%s", catalog_name_file(pull->arena, pull->name));
	struct timespec seen = {};
	string_list remains = {};
	struct stat about;

	for (pull->draft_path = path;;) {
		if (mkdirat(catalog->dir, path, 0700) < 0 && errno != EEXIST)
			return fail(err, -errno, "write to %s", catalog->path);
		pull->draft = catalog_hold(catalog, path, LOCK_EX, 0);
		if (pull->draft >= 0)
			break;
		if (pull->draft != -EBUSY && pull->draft != -ENOENT)
			return fail(err, pull->draft, "lock %s/%s", catalog->path, path);
		if (fstatat(catalog->dir, path, &about, 0) == 0 &&
		    memcmp(&seen, &about.st_mtim, sizeof(seen)) != 0) {
			seen = about.st_mtim;
			pull_report_progress(pull, "Waiting for another pull of the image");
		}
		if (pull_poll(pull, -1, 0, err) < 0)
			return fail_within(err, "wait for another pull of it");
	}
	catalog_entries(catalog, path, &remains);
	for_each(name, remains)
		if (catalog_remove(catalog, arena_printf(pull->arena, "%s/%s", path, *name), err) <
		    0)
			return err->code;
	return 0;
}

int draft_find_layers(struct pull *pull, struct error *err)
{
	struct arena *arena = pull->arena;

	for_each(layer, pull->layers) {
		char size[24];

		layer->path = arena_printf(arena, "layers/%s", layer->key);
		/* It is held until the program ends. */
		int held = catalog_share(&pull->catalog, layer->path);
		if (held < 0 && held != -ENOENT)
			return fail(err, held, "open %s/%s", pull->catalog.path, layer->path);
		read_value_at(pull->catalog.dir, arena_printf(arena, "%s" SIZE_SUFFIX, layer->path),
			      size, sizeof(size));
		parse_unsigned(size, INT64_MAX, &layer->size);
		layer->is_new = held < 0;
		if (layer->is_new)
			layer->path = arena_printf(arena, "%s/%s", pull->draft_path, layer->key);
	}
	return 0;
}

static int write_records(struct pull *pull)
{
	const struct timestamp now = timestamp_now();
	const struct name_record name = {CATALOG_VERSION, pull->name, pull->id, pull->source,
					 now.text};
	struct arena *arena = pull->arena;
	int result = 0;

	pull->content.version = CATALOG_VERSION;
	for_each(layer, pull->layers) {
		const char *size = arena_printf(arena, "%" PRIu64, layer->size);
		const char *file = arena_printf(arena, "%s" SIZE_SUFFIX, layer->key);
		pull->content.size += layer->size;
		if (result == 0 && layer->is_new)
			result = replace_file_at(pull->draft, file, size, strlen(size), 0600);
	}
	return result
		       ?: or_errno(mkdirat(pull->draft, NEW_CONTENT "/" LEASE_FOLDER, 0700))
		       ?: json_write_file(schema_encode(arena, &content_record_schema, &pull->content),
					  pull->draft, NEW_CONTENT "/" CONTENT_FILE)
		       ?: json_write_file(schema_encode(arena, &name_record_schema, &name),
					  pull->draft, NEW_NAME);
}

static int move(const struct pull *pull, const char *from, const char *folder, const char *to,
		unsigned flags)
{
	return or_errno(renameat2(pull->draft, from, pull->catalog.dir,
				  arena_printf(pull->arena, "%s/%s", folder, to), flags));
}

static int sync_folder(const struct pull *pull, const char *path)
{
	auto_close int folder = open_at(pull->catalog.dir, path, O_RDONLY | O_DIRECTORY);

	return folder < 0 ? folder : or_errno(fsync(folder));
}

/* One that another pull has stored meanwhile has the same files. */
static int move_layers(const struct pull *pull)
{
	for_each(layer, pull->layers) {
		const char *size = arena_printf(pull->arena, "%s" SIZE_SUFFIX, layer->key);
		if (!layer->is_new)
			continue;
		int result =
			move(pull, size, "layers", size, 0)
				?: move(pull, layer->key, "layers", layer->key, RENAME_NOREPLACE);
		if (result < 0 && result != -EEXIST)
			return result;
	}
	return sync_folder(pull, "layers");
}

/* One that is there keeps its leases, and gets the files anew, in case they were damaged. */
static int move_content(const struct pull *pull)
{
	static const char *const parts[] = {CONTENT_FILE, "passwd", "group", LEASE_FOLDER};
	const char *folder = arena_printf(pull->arena, "contents/%s", pull->id);
	int result = move(pull, NEW_CONTENT, "contents", pull->id, RENAME_NOREPLACE);

	if (result != -EEXIST)
		return result ?: sync_folder(pull, "contents");
	for_each_in_array(part, parts) {
		result = move(pull, arena_printf(pull->arena, NEW_CONTENT "/%s", *part), folder,
			      *part, text_is(*part, LEASE_FOLDER) ? RENAME_NOREPLACE : 0);
		if (result < 0 && result != -EEXIST)
			return result;
	}
	return sync_folder(pull, folder);
}

/* Each thing is on the disk before what refers to it. */
int draft_commit(struct pull *pull, struct error *err)
{
	struct name_record old;

	pull->reported = 0;
	pull_report_progress(pull, "Writing to disk");
	int result = remove_tree_at(pull->draft, DOWNLOAD)
			     ?: write_records(pull)
			     ?: or_errno(syncfs(pull->draft));
	if (result < 0)
		return fail(err, result, "write to %s", pull->catalog.path);

	auto_close int lock = catalog_lock(&pull->catalog, err);
	if (lock < 0)
		return lock;
	result = catalog_find_name(&pull->catalog, pull->name, &old, err);
	if (result == -EEXIST || result == -EPROTO)
		return result;
	result = move_layers(pull)
			 ?: move_content(pull)
			 ?: move(pull, NEW_NAME, "names", catalog_name_file(pull->arena, pull->name), 0)
			 ?: sync_folder(pull, "names");
	return result < 0 ? fail(err, result, "write to %s", pull->catalog.path) : 0;
}
