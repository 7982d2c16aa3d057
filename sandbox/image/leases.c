/*
 * A lease is two symbolic links. One in the content's leases/ leads to a mark in the leasing
 * folder, whose text says who that is. So it ends with the folder, and another folder that later
 * gets the same path does not renew it.
 */
#include <inttypes.h>
#include <limits.h>
#include <sys/random.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "sandbox/image/catalog.h"

int leases_read(const struct catalog *catalog, const char *id, string_list *users)
{
	struct arena *arena = catalog->arena;
	auto_closedir DIR *leases =
		open_listing(catalog->dir, arena_printf(arena, "contents/%s/" LEASE_FOLDER, id));

	if (!leases)
		return errno == ENOENT ? 0 : or_errno(-1);
	for (struct dirent *entry; (entry = next_entry(leases));) {
		char mark[PATH_MAX] = "", who[NAME_MAX] = "";

		if (readlinkat(dirfd(leases), entry->d_name, mark, sizeof(mark) - 1) < 0)
			continue;
		if (readlink(mark, who, sizeof(who) - 1) < 0 &&
		    (errno == ENOENT || errno == ENOTDIR))
			unlinkat(dirfd(leases), entry->d_name, 0);
		else
			*array_push(arena, users) = arena_string(arena, *who ? who : mark);
	}
	return -errno;
}

int image_lease(struct arena *arena, const struct image *image, const char *folder, const char *who,
		struct error *err)
{
	auto_catalog struct catalog catalog = NO_CATALOG;
	const char *mark = arena_printf(arena, "%s/image-%.16s", folder, image->id);
	uint64_t number = 0;

	if (catalog_open(arena, false, &catalog, err) < 0)
		return err->code;
	unlink(mark);
	leases_read(&catalog, image->id, &(string_list){});
	/* Never a name that was used before, which somebody may be about to remove. */
	if (getrandom(&number, sizeof(number), 0) < 0 || symlink(who, mark) < 0 ||
	    symlinkat(mark, image->lock, arena_printf(arena, LEASE_FOLDER "/%016" PRIx64, number)) <
		    0)
		return fail(err, -errno, "note that image %s is in use", image->name);
	return 0;
}
