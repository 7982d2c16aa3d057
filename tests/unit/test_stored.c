/*
 * stored/VERSION holds files that a release wrote. Each later release has to open them whole: what
 * it reads and writes again must hold every value. Never change a sample; add a folder.
 */
#include "tests/unit/unit.h"

#include <stdlib.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/number.h"
#include "runtime/checkpoint/manifest.h"
#include "sandbox/pool/image.h"

static const char *sample_path(struct arena *arena, const char *name)
{
	return arena_printf(arena, "%s/tests/unit/stored/1/%s", getenv("srcdir") ?: "..", name);
}

static int open_folder(const char *path)
{
	int dir = open_at(AT_FDCWD, path, O_RDONLY | O_DIRECTORY);

	if (dir < 0)
		fail_msg("open %s: %s", path, strerror(-dir));
	return dir;
}

static const char *make_scratch(struct arena *arena)
{
	const char *path = mkdtemp(arena_string(arena, "stored.XXXXXX"));

	assert_non_null(path);
	return path;
}

static struct json *read_json(struct arena *arena, int dir, const char *name, struct error *err)
{
	struct json *root = NULL;

	assert_ok(json_read_file(arena, dir, name, &root, err));
	return root;
}

/* An image's files are listed in the order of their folder. */
static const struct json *file_named(const struct json *files, const char *name)
{
	json_for_each(file, files)
		if (text_is(json_get_text(file, "name"), name))
			return file;
	return NULL;
}

/* A later release may add keys, and raise the version. */
static void assert_holds(struct arena *arena, const char *place, const struct json *now,
			 const struct json *sample)
{
	if (!now || now->type != sample->type ||
	    (sample->text && !text_is(now->text, sample->text))) {
		fail_msg("%s was lost or changed", place);
		return;
	}
	const struct json *in_turn = now->first;
	json_for_each(item, sample) {
		const struct json *kept = item->key ? json_get(now, item->key)
					  : text_is(sample->key, "files")
						  ? file_named(now, json_get_text(item, "name"))
						  : in_turn;
		if (!text_is(item->key, "version"))
			assert_holds(arena, arena_printf(arena, "%s.%s", place, item->key ?: "[]"),
				     kept, item);
		in_turn = in_turn ? in_turn->next : NULL;
	}
}

static void assert_rewritten(struct arena *arena, int sample, int copy, const char *names,
			     struct error *err)
{
	const string_list files = split_words(arena, names);

	for_each(name, files)
		assert_holds(arena, *name, read_json(arena, copy, *name, err),
			     read_json(arena, sample, *name, err));
}

TEST(stored_container_of_version_1)
{
	const char *scratch = make_scratch(arena);
	auto_close int sample = open_folder(sample_path(arena, "running"));
	auto_close int copy = open_folder(scratch);
	struct container container = {arena, "/", "web", sample};
	struct record first;
	change_list changes;

	assert_ok(container_lock(&container, UNLOCKED, err));
	assert_ok(container_read_config(&container, err));
	assert_ok(container_read_changes(&container, &changes, err));
	assert_ok(record_read_first(arena, sample, &first, err));
	assert_string_equal(first.bundle, container.record.bundle);
	container.dir = copy;
	assert_ok(container_write_record(&container, err));
	assert_ok(container_write_config(&container, err));
	assert_ok(container_write_origins(&container, &changes, err));
	assert_rewritten(arena, sample, copy, "state.json config.json profile.json changes.json",
			 err);
	remove_tree_at(AT_FDCWD, scratch);
}

TEST(stored_hibernation_of_version_1)
{
	const char *scratch = make_scratch(arena);
	auto_close int sample = open_folder(sample_path(arena, "hibernated"));
	auto_close int copy = open_folder(scratch);
	struct record record;

	assert_ok(record_read(arena, sample, &record, err));
	assert_ok(record_write(copy, &record, err));
	assert_rewritten(arena, sample, copy, "state.json", err);
	remove_tree_at(AT_FDCWD, scratch);
}

/* CRIU's own files are there only by name and size. */
static void fill_image(struct arena *arena, int sample, int image, struct error *err)
{
	const struct json *manifest = read_json(arena, sample, MANIFEST_NAME, err);

	assert_int_equal(json_write_file(manifest, image, MANIFEST_NAME), 0);
	json_for_each(file, json_get(manifest, "files")) {
		auto_close int fd = open_at(image, json_get_text(file, "name"), O_WRONLY | O_CREAT);
		uint64_t size;
		assert_int_equal(parse_unsigned(json_get(file, "size")->text, INT32_MAX, &size), 0);
		assert_int_equal(ftruncate(fd, (off_t)size), 0);
	}
}

TEST(stored_checkpoint_of_version_1)
{
	const char *scratch = make_scratch(arena);
	auto_close int sample = open_folder(sample_path(arena, "checkpoint"));
	auto_close int image = open_folder(scratch);
	struct manifest manifest;

	fill_image(arena, sample, image, err);
	assert_ok(image_read(arena, scratch, &manifest, err));
	assert_int_equal(unlinkat(image, MANIFEST_NAME, 0), 0);
	assert_ok(image_seal(arena, image, &manifest, err));
	assert_rewritten(arena, sample, image, MANIFEST_NAME, err);
	remove_tree_at(AT_FDCWD, scratch);
}

TEST(stored_session_of_version_1)
{
	auto_close int sample = open_folder(sample_path(arena, "session"));
	struct session_settings settings;

	assert_ok(session_settings_read(&(struct container){arena, "/", "notes", sample}, &settings,
					err));
	assert_holds(arena, SESSION_FILE, schema_encode(arena, &session_settings_schema, &settings),
		     read_json(arena, sample, SESSION_FILE, err));
}

TEST(stored_pool_of_version_1)
{
	const char *scratch = make_scratch(arena);
	auto_close int sample = open_folder(sample_path(arena, "pool"));
	auto_close int copy = open_folder(scratch);
	/* A stored CRIU that this host lacks would be forgotten. */
	const struct pool pool = {arena, "/", "warm", "/opt/bin/criu"};
	struct pool_definition definition;
	struct pool_image image;

	assert_ok(pool_read_definition(&pool, sample, &definition, err));
	assert_ok(pool_write_definition(&pool, copy, &definition, err));
	assert_rewritten(arena, sample, copy, POOL_DEFINITION, err);
	remove_tree_at(AT_FDCWD, scratch);

	/* It is of another boot, so it is read and then made again. */
	assert_int_equal(pool_image_read(&pool, sample, &definition, &image, err), -ESTALE);
	assert_holds(arena, "blueprint", schema_encode(arena, &blueprint_schema, &image.blueprint),
		     json_get(read_json(arena, sample, "image.json", err), "blueprint"));
}
