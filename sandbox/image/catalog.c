#include "sandbox/image/catalog.h"

#include <inttypes.h>
#include <poll.h>
#include <sys/file.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/path.h"
#include "runtime/linux/remove.h"
#include "sandbox/image/reference.h"
#include "sandbox/storage/store.h"

#define LOCK_TIMEOUT_MS 60000
#define LOCK_RETRY_MS 2

#define NAME(member, ...) SCHEMA_FIELD(struct name_record, member, __VA_ARGS__)
static const struct schema_field name_fields[] = {
	NAME(version, "version", schema_u32, SCHEMA_REQUIRED),
	NAME(name, "name", schema_string, SCHEMA_REQUIRED),
	NAME(id, "id", schema_string, SCHEMA_REQUIRED),
	NAME(source, "source", schema_string, SCHEMA_REQUIRED),
	NAME(pulled, "pulled", schema_string, SCHEMA_REQUIRED),
	{},
};
const struct schema name_record_schema = SCHEMA_STRUCT(struct name_record, name_fields);

STRUCT_SCHEMA(range_schema, struct oci_id_mapping) = {
	SCHEMA_FIELD(struct oci_id_mapping, container_id, "inside", schema_u32, SCHEMA_REQUIRED),
	SCHEMA_FIELD(struct oci_id_mapping, host_id, "host", schema_u32, SCHEMA_REQUIRED),
	SCHEMA_FIELD(struct oci_id_mapping, size, "size", schema_u32, SCHEMA_REQUIRED),
	{},
};

#define CONTENT(member, ...) SCHEMA_FIELD(struct content_record, member, __VA_ARGS__)
static const struct schema_field content_fields[] = {
	CONTENT(version, "version", schema_u32, SCHEMA_REQUIRED),
	CONTENT(digest, "digest", schema_string, SCHEMA_REQUIRED),
	CONTENT(size, "size", schema_u64, SCHEMA_REQUIRED),
	CONTENT(layers, "layers", schema_string_list, SCHEMA_REQUIRED),
	CONTENT(uids, "uids", SCHEMA_ARRAY(range_schema)),
	CONTENT(gids, "gids", SCHEMA_ARRAY(range_schema)),
	CONTENT(env, "env", schema_string_list),
	CONTENT(working_folder, "workingFolder", schema_string),
	CONTENT(user, "user", schema_string),
	{},
};
const struct schema content_record_schema = SCHEMA_STRUCT(struct content_record, content_fields);

int catalog_open(struct arena *arena, bool makes, struct catalog *catalog, struct error *err)
{
	static const char *const parts[] = {"names", "contents", "layers", "drafts"};

	*catalog = (struct catalog){arena, .dir = -1};
	if (store_locate(arena, "images", &catalog->path, err) < 0)
		return err->code;
	if (!makes && access(catalog->path, F_OK) < 0)
		return fail(err, -errno, "open %s", catalog->path);
	if (store_folder(arena, "images", &catalog->path, err) < 0)
		return err->code;
	catalog->dir = open_at(AT_FDCWD, catalog->path, O_RDONLY | O_DIRECTORY);
	if (catalog->dir < 0)
		return fail(err, catalog->dir, "open %s", catalog->path);
	for_each_in_array(part, parts)
		if (makes && mkdirat(catalog->dir, *part, 0700) < 0 && errno != EEXIST)
			return fail(err, -errno, "make %s/%s", catalog->path, *part);
	return 0;
}

void catalog_close(struct catalog *catalog)
{
	close_fd(&catalog->dir);
}

int catalog_hold(const struct catalog *catalog, const char *path, int lock, int64_t deadline)
{
	for (;;) {
		auto_close int folder =
			open_at(catalog->dir, path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
		int result = folder < 0 ? folder : or_errno(flock(folder, lock | LOCK_NB));
		struct stat held, named;

		if (result == 0 && fstat(folder, &held) == 0 &&
		    fstatat(catalog->dir, path, &named, 0) == 0 && is_same_file(&held, &named))
			return take_fd(&folder);
		if (result < 0 && result != -EWOULDBLOCK)
			return result;
		if (clock_timeout(deadline) == 0)
			return -EBUSY;
		poll(NULL, 0, LOCK_RETRY_MS);
	}
}

int catalog_share(const struct catalog *catalog, const char *path)
{
	return catalog_hold(catalog, path, LOCK_SH, clock_now_ms() + LOCK_TIMEOUT_MS);
}

int catalog_lock(const struct catalog *catalog, struct error *err)
{
	int lock = catalog_hold(catalog, ".", LOCK_EX, clock_now_ms() + LOCK_TIMEOUT_MS);

	return lock < 0 ? fail(err, lock, "lock %s", catalog->path) : lock;
}

int catalog_entries(const struct catalog *catalog, const char *folder, string_list *entries)
{
	auto_closedir DIR *listing = open_listing(catalog->dir, folder);

	if (!listing)
		return errno == ENOENT ? 0 : or_errno(-1);
	for (struct dirent *entry; (entry = next_entry(listing));)
		*array_push(catalog->arena, entries) = arena_string(catalog->arena, entry->d_name);
	int result = -errno;
	string_list_sort(entries);
	return result;
}

int catalog_remove(const struct catalog *catalog, const char *path, struct error *err)
{
	return remove_all(path_absolute(catalog->arena, catalog->path, path), err);
}

bool is_key(const char *text)
{
	return text && strspn(text, "0123456789abcdef") == KEY_LENGTH && !text[KEY_LENGTH];
}

const char *catalog_name_file(struct arena *arena, const char *name)
{
	const char *key = reference_key(arena, name);

	return arena_printf(arena, "%016" PRIx64, text_hash(key, strlen(key)));
}

static int read_record(const struct catalog *catalog, const char *path, const struct schema *schema,
		       void *record, struct error *err)
{
	struct json *root = NULL;

	if (json_read_file(catalog->arena, AT_FDCWD, path, &root, err) < 0)
		return err->code;
	const struct json *version = json_get(root, "version");
	if (version && version->type == JSON_NUMBER &&
	    strtol(version->text, NULL, 10) > CATALOG_VERSION)
		return fail_saying(err, -EPROTO, "%s was written by a newer runcage", path);
	return schema_decode(catalog->arena, path, schema, root, record, err);
}

int catalog_read_name(const struct catalog *catalog, const char *file, struct name_record *record,
		      struct error *err)
{
	const char *path = arena_printf(catalog->arena, "%s/names/%s", catalog->path, file);

	*record = (struct name_record){};
	if (read_record(catalog, path, &name_record_schema, record, err) < 0)
		return err->code;
	return is_key(record->id) ? 0 : fail_saying(err, -EBADMSG, "%s has a bad id", path);
}

int catalog_find_name(const struct catalog *catalog, const char *name, struct name_record *record,
		      struct error *err)
{
	struct arena *arena = catalog->arena;

	if (catalog_read_name(catalog, catalog_name_file(arena, name), record, err) < 0)
		return err->code;
	if (!text_is(reference_key(arena, name), reference_key(arena, record->name)))
		return fail_saying(err, -EEXIST, "its name has the same hash as that of %s",
				   record->name);
	return 0;
}

int catalog_read_content(const struct catalog *catalog, const char *id,
			 struct content_record *record, struct error *err)
{
	const char *path =
		arena_printf(catalog->arena, "%s/contents/%s/" CONTENT_FILE, catalog->path, id);

	*record = (struct content_record){};
	if (read_record(catalog, path, &content_record_schema, record, err) < 0)
		return err->code;
	for_each(layer, record->layers)
		if (!is_key(*layer))
			return fail_saying(err, -EBADMSG, "%s has a bad layer", path);
	return record->layers.count ? 0 : fail_saying(err, -EBADMSG, "%s has no layer", path);
}
