#include "runtime/lifecycle/hibernation/warm_store.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/file.h>
#include <time.h>

#include "base/file.h"
#include "runtime/lifecycle/checkpoint.h"
#include "runtime/lifecycle/hibernation/hibernation.h"

/* No container's id starts with a dot. */
#define PREFIX ".warm-"
/* In an image: its whole key, as the folder's name has only a hash of that. */
#define KEY_NAME "key"
#define WITNESS_LINK "witness"
#define MAX_IMAGES 16
#define MAX_AGE_SECONDS (24L * 3600)

struct warm_image {
	const char *name;
	struct timespec used;
};

static const char *image_path(struct arena *arena, const char *store, const char *key)
{
	return arena_printf(arena, "%s/" PREFIX "%016" PRIx64, store, text_hash(key, strlen(key)));
}

static bool is_fresh(int image)
{
	struct stat key;

	return fstatat(image, KEY_NAME, &key, 0) == 0 &&
	       labs(time(NULL) - key.st_mtime) < MAX_AGE_SECONDS &&
	       faccessat(image, WITNESS_LINK, F_OK, 0) == 0;
}

/* Returns the bytes freed: none while it is being written or restored. */
static uint64_t remove_image(int store, const char *name)
{
	auto_close int image = open_at(store, name, O_RDONLY | O_DIRECTORY);
	struct stat held, named;

	/* The empty folder of one that was being written has been replaced by now. */
	if (image < 0 || flock(image, LOCK_EX | LOCK_NB) < 0 || fstat(image, &held) < 0 ||
	    fstatat(store, name, &named, 0) < 0 || !is_same_file(&held, &named))
		return 0;
	uint64_t size = image_store_claimed(store, name);
	warm_store_drop(image);
	return remove_tree_at(store, name) < 0 ? 0 : size;
}

static int compare_uses(const void *one, const void *other)
{
	struct timespec first = ((const struct warm_image *)one)->used;
	struct timespec second = ((const struct warm_image *)other)->used;

	if (first.tv_sec != second.tv_sec)
		return first.tv_sec < second.tv_sec ? -1 : 1;
	return (int)(first.tv_nsec - second.tv_nsec);
}

uint64_t warm_store_sweep(int store, uint64_t wanted)
{
	auto_closedir DIR *listing = open_listing(store, ".");
	auto_arena struct arena arena = {};
	ARRAY(struct warm_image) fresh = {};
	uint64_t freed = 0;

	for (struct dirent *entry; listing && (entry = next_entry(listing));) {
		if (!text_after(entry->d_name, PREFIX))
			continue;
		auto_close int image = open_at(store, entry->d_name, O_PATH | O_DIRECTORY);
		struct stat status;
		if (is_fresh(image) && fstat(image, &status) == 0)
			*array_push(&arena, &fresh) = (struct warm_image){
				arena_string(&arena, entry->d_name), status.st_mtim};
		else
			freed += remove_image(store, entry->d_name);
	}
	if (fresh.count > 0)
		qsort(fresh.items, fresh.count, sizeof(*fresh.items), compare_uses);
	for (size_t i = 0; i < fresh.count && (freed < wanted || fresh.count - i > MAX_IMAGES); i++)
		freed += remove_image(store, fresh.items[i].name);
	return freed;
}

static void sweep(const char *store)
{
	auto_close int folder = open_at(AT_FDCWD, store, O_PATH | O_DIRECTORY);

	warm_store_sweep(folder, 0);
}

int warm_store_find(struct arena *arena, const char *root, const struct profile *profile,
		    const char *key, const char **path)
{
	auto_buffer struct buffer stored = {};
	const char *store;

	if (image_store_open(arena, root, profile, &store, &(struct error){}) < 0)
		return -ENOENT;
	sweep(store);
	*path = image_path(arena, store, key);
	auto_close int image = open_at(AT_FDCWD, *path, O_RDONLY | O_DIRECTORY);
	if (image < 0 || flock(image, LOCK_SH | LOCK_NB) < 0 || !is_fresh(image) ||
	    read_file_at(image, KEY_NAME, strlen(key), &stored) < 0 ||
	    !text_is(buffer_text(&stored), key))
		return -ENOENT;
	futimens(image, NULL);
	return take_fd(&image);
}

void warm_store_drop(int image)
{
	unlinkat(image, KEY_NAME, 0);
}

/* In one step, so an image is whole from the moment that it has its name. */
static int publish(const char *dumped, const char *path, const char *key, const char *witness,
		   struct error *err)
{
	auto_close int image = open_at(AT_FDCWD, dumped, O_PATH | O_DIRECTORY);
	int result = or_errno(symlinkat(witness, image, WITNESS_LINK))
			     ?: replace_file_at(image, KEY_NAME, key, strlen(key), 0600)
			     ?: or_errno(rename(dumped, path));

	return result < 0 ? fail(err, result, "store the image as %s", path) : 0;
}

int warm_store_save(struct container *container, const char *key, const char *witness,
		    struct error *err)
{
	struct arena *arena = container->arena;
	const char *store;

	if (image_store_open(arena, container->root, container->profile, &store, err) < 0)
		return err->code;
	sweep(store);
	/* Of pods that start together, the one that makes this empty folder is dumped. */
	const char *path = image_path(arena, store, key);
	if (mkdir(path, 0700) < 0)
		return errno == EEXIST ? 0 : fail(err, -errno, "make %s", path);
	auto_close int place = open_at(AT_FDCWD, path, O_RDONLY | O_DIRECTORY);
	if (place < 0 || flock(place, LOCK_EX | LOCK_NB) < 0)
		return fail(err, -EBUSY, "lock %s", path);

	const struct hibernation *own = &container->record.hibernation;
	int result = container_dump_for_copy(container, &(struct copy_request){.moves = true}, err)
			     ?: publish(own->image, path, key, witness, err);
	if (result < 0 && own->image)
		remove_tree_at(AT_FDCWD, own->image);
	close_fd(&place);
	sweep(store);
	return result;
}
