#include "runtime/lifecycle/hibernation/image_store.h"

#include <inttypes.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/cleanup.h"
#include "base/file.h"

#define STORE_PATH "/var/lib/runcage/hibernated"

bool folder_is_in_memory(int fd)
{
	struct statfs status;

	return fstatfs(fd, &status) < 0 || status.f_type == TMPFS_MAGIC ||
	       status.f_type == RAMFS_MAGIC;
}

/* The state of an earlier boot is gone, and nothing else would ever remove its images. */
static void remove_earlier_boots(int store, const char *boot)
{
	auto_closedir DIR *listing = open_listing(store, ".");

	for (struct dirent *entry; listing && (entry = next_entry(listing));)
		if (!text_is(entry->d_name, boot) && strlen(entry->d_name) == strlen(boot))
			remove_tree_at(store, entry->d_name);
}

int image_store_locate(const struct container *container, const char **path, struct error *err)
{
	struct arena *arena = container->arena;
	char boot[40];

	if (!folder_is_in_memory(container->dir)) {
		*path = arena_printf(arena, "%s/%s/image", container->root, container->id);
		return 0;
	}
	int result = read_value_at(AT_FDCWD, "/proc/sys/kernel/random/boot_id", boot, sizeof(boot));
	if (result == 0)
		result = make_directories(STORE_PATH, 0700);
	auto_close int store =
		result < 0 ? result : open_at(AT_FDCWD, STORE_PATH, O_PATH | O_DIRECTORY);
	if (store < 0)
		return fail(err, store, "open " STORE_PATH);
	if (folder_is_in_memory(store))
		return fail_saying(err, -ENOTSUP, STORE_PATH " is in memory, not on a disk");
	remove_earlier_boots(store, boot);
	/* Two state roots can have the same id, and two mount namespaces the same root. */
	const char *unique =
		arena_printf(arena, "%s %s", container->root, container->record.created);
	*path = arena_printf(arena, STORE_PATH "/%s/%.200s-%016" PRIx64, boot, container->id,
			     text_hash(unique, strlen(unique)));
	return 0;
}
