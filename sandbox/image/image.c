#include "sandbox/image/image.h"

#include <sys/file.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "sandbox/image/catalog.h"
#include "sandbox/image/reference.h"

/* Between two steps of an opening, the name can be deleted or pulled again. */
#define OPEN_ATTEMPTS 4
#define OPENING_MS 2000
#define NAMED_USERS 5

void image_close(struct image *image)
{
	close_fd(&image->lock);
}

static int fail_as_damaged(const char *name, struct error *err)
{
	if (err->code == -EPROTO || err->code == -EEXIST)
		return fail_within(err, "image %s", name);
	err->code = -EBADMSG;
	return fail_within(err, "image %s is damaged, and has to be pulled again", name);
}

/* -ENOENT only if there is no such content. */
static int open_content(const struct catalog *catalog, const char *id, const char *name,
			struct image *image, struct error *err)
{
	struct arena *arena = catalog->arena;
	auto_close int lock = catalog_share(catalog, arena_printf(arena, "contents/%s", id));
	struct content_record record;

	if (lock < 0)
		return fail(err, lock, "open image %s", name);
	if (catalog_read_content(catalog, id, &record, err) < 0)
		return fail_as_damaged(name, err);
	for_each(layer, record.layers) {
		const char *path = arena_printf(arena, "layers/%s", *layer);
		if (faccessat(catalog->dir, path, F_OK, 0) < 0) {
			(void)fail(err, -errno, "%s/%s", catalog->path, path);
			return fail_as_damaged(name, err);
		}
	}
	*image = (struct image){
		.id = id,
		.name = name,
		.layer_folder = arena_printf(arena, "%s/layers", catalog->path),
		.layers = record.layers,
		.uids = record.uids,
		.gids = record.gids,
		.env = record.env,
		.working_folder = record.working_folder,
		.user = record.user,
		.lock = take_fd(&lock),
	};
	return 0;
}

int image_open_by_id(struct arena *arena, const char *id, struct image *image, struct error *err)
{
	auto_catalog struct catalog catalog = NO_CATALOG;

	if (!is_key(id))
		return refuse(err, "\"%s\" is not an image's id", id);
	return catalog_open(arena, false, &catalog, err)
		       ?: open_content(&catalog, id, arena_copy(arena, id, SHORT_ID), image, err);
}

/* The names of the image whose listed id, or more of that digest, is `text`. */
static string_list names_with_digest(const struct catalog *catalog, const char *text)
{
	const char *digits = text_after(text, "sha256:") ?: text;
	const char *start = arena_printf(catalog->arena, "sha256:%s", digits);
	string_list files = {}, names = {};
	struct content_record content;
	struct name_record name;
	struct error ignored;

	if (strspn(digits, "0123456789abcdef") >= SHORT_ID)
		catalog_entries(catalog, "names", &files);
	for_each(file, files)
		if (catalog_read_name(catalog, *file, &name, &ignored) == 0 &&
		    catalog_read_content(catalog, name.id, &content, &ignored) == 0 &&
		    text_after(content.digest, start))
			*array_push(catalog->arena, &names) = name.name;
	string_list_sort(&names);
	return names;
}

/* What somebody typed: a name, or else an id that stands for its names. Never empty. */
static string_list names_meant(const struct catalog *catalog, const char *text)
{
	string_list names = {};

	if (catalog_find_name(catalog, text, &(struct name_record){}, &(struct error){}) == -ENOENT)
		names = names_with_digest(catalog, text);
	if (!names.count)
		*array_push(catalog->arena, &names) = text;
	return names;
}

int image_open(struct arena *arena, const char *name, int progress, struct image *image,
	       struct error *err)
{
	const struct pull_request pull = {name, .only_if_missing = true, .progress = progress};
	auto_catalog struct catalog catalog = NO_CATALOG;
	struct name_record record;

	if (reference_check(name, err) < 0 || catalog_open(arena, true, &catalog, err) < 0)
		return err->code;
	for (int attempt = 1;; attempt++) {
		int result = catalog_find_name(&catalog, name, &record, err);
		if (result == -ENOENT)
			result = catalog_find_name(&catalog, names_meant(&catalog, name).items[0],
						   &record, err);
		if (result == 0)
			result = open_content(&catalog, record.id, name, image, err);
		else if (result != -ENOENT)
			return fail_as_damaged(name, err);
		if (result != -ENOENT)
			return result;
		if (attempt == OPEN_ATTEMPTS)
			return fail_as_damaged(name, err);
		if (!record.id && image_pull(arena, &pull, err) < 0)
			return err->code;
	}
}

static void tidy(const struct catalog *catalog)
{
	struct error err;

	if (catalog_collect(catalog, &err) < 0)
		warning("%s", err.message);
}

static string_list each_once(struct arena *arena, string_list *all)
{
	string_list distinct = {};

	string_list_sort(all);
	for_each(item, *all)
		if (item == all->items || !text_is(item[-1], *item))
			*array_push(arena, &distinct) = *item;
	return distinct;
}

static int summarize(const struct catalog *catalog, const char *file, image_summaries *images,
		     struct error *err)
{
	struct content_record content;
	struct name_record name;
	string_list users = {};

	if (catalog_read_name(catalog, file, &name, err) < 0)
		return err->code;
	if (catalog_read_content(catalog, name.id, &content, err) < 0)
		return fail_as_damaged(name.name, err);
	leases_read(catalog, name.id, &users);
	*array_push(catalog->arena, images) = (struct image_summary){
		.name = name.name,
		.source = name.source,
		.pulled = name.pulled,
		.digest = content.digest,
		.size = content.size,
		.layers = content.layers.count,
		.users = each_once(catalog->arena, &users),
	};
	return 0;
}

static int compare_names(const void *one, const void *other)
{
	return strcmp(((const struct image_summary *)one)->name,
		      ((const struct image_summary *)other)->name);
}

int image_list(struct arena *arena, image_summaries *images, struct error *err)
{
	auto_catalog struct catalog catalog = NO_CATALOG;
	string_list files = {};

	if (catalog_open(arena, false, &catalog, err) < 0)
		return err->code == -ENOENT ? 0 : err->code;
	tidy(&catalog);
	auto_close int lock = catalog_lock(&catalog, err);
	if (lock < 0)
		return lock;
	int result = catalog_entries(&catalog, "names", &files);
	if (result < 0)
		return fail(err, result, "list %s/names", catalog.path);
	/* One damaged image must not hide the others. */
	for_each(file, files)
		if (summarize(&catalog, *file, images, err) < 0)
			warning("%s", err->message);
	if (images->count)
		qsort(images->items, images->count, sizeof(*images->items), compare_names);
	return 0;
}

static int refuse_if_leased(const struct catalog *catalog, const char *id, const char *name,
			    struct error *err)
{
	auto_buffer struct buffer text = {};
	string_list leases = {};
	int result = leases_read(catalog, id, &leases);

	if (result < 0)
		return fail(err, result, "find who uses image %s", name);
	const string_list users = each_once(catalog->arena, &leases);
	for (size_t i = 0; i < users.count && i < NAMED_USERS; i++)
		buffer_printf(&text, "%s%s", i ? ", " : "", users.items[i]);
	if (users.count > NAMED_USERS)
		buffer_printf(&text, " and %zu more", users.count - NAMED_USERS);
	if (users.count)
		return fail_saying(err, -EBUSY, "image %s is in use by %s", name, text.bytes);
	return 0;
}

static int remove_name(const struct catalog *catalog, const char *name, struct error *err)
{
	struct arena *arena = catalog->arena;
	auto_close int lock = catalog_lock(catalog, err), content = -1;
	struct name_record record;

	if (lock < 0)
		return lock;
	/* A damaged record goes too. What it stood for stays for as long as that is leased. */
	int result = catalog_find_name(catalog, name, &record, err);
	if (result == -ENOENT || result == -EEXIST)
		return fail_saying(err, -ENOENT, "there is no image %s", name);
	if (result == -EPROTO)
		return result;
	if (result == 0) {
		if (refuse_if_leased(catalog, record.id, name, err) < 0)
			return err->code;
		/* Whoever has it open is about to lease it. */
		content = catalog_hold(catalog, arena_printf(arena, "contents/%s", record.id),
				       LOCK_EX, clock_now_ms() + OPENING_MS);
		if (refuse_if_leased(catalog, record.id, name, err) < 0)
			return err->code;
		if (content == -EBUSY)
			return fail_saying(err, -EBUSY,
					   "image %s is in use by a sandbox that is starting",
					   name);
	}
	auto_close int names = open_at(catalog->dir, "names", O_RDONLY | O_DIRECTORY);
	if (names < 0 || unlinkat(names, catalog_name_file(arena, name), 0) < 0 || fsync(names) < 0)
		return fail(err, -errno, "delete image %s", name);
	return 0;
}

int image_delete(struct arena *arena, const char *name, struct error *err)
{
	auto_catalog struct catalog catalog = NO_CATALOG;

	if (reference_check(name, err) < 0)
		return err->code;
	int result = catalog_open(arena, false, &catalog, err);
	if (result == -ENOENT)
		return fail_saying(err, result, "there is no image %s", name);
	if (result < 0)
		return result;
	const string_list names = names_meant(&catalog, name);
	if (names.count > 1)
		result = refuse(err,
				"image %s has %zu names, such as %s and %s; delete each by name",
				name, names.count, names.items[0], names.items[1]);
	else
		result = remove_name(&catalog, names.items[0], err);
	tidy(&catalog);
	return result;
}
