/* What a caller has made for one container alone, and `delete` takes away with it. */
#include <sys/mount.h>

#include "base/file.h"
#include "runtime/lifecycle/shared.h"

int leases_return(const string_list *leases, struct error *err)
{
	for (size_t i = leases->count; i-- > 0;) {
		const char *path = leases->items[i];
		umount2(path, MNT_DETACH | UMOUNT_NOFOLLOW);
		int result = remove_tree_at(AT_FDCWD, path);
		if (result < 0 && result != -ENOENT)
			return fail(err, result, "remove %s", path);
	}
	return 0;
}

int container_sync_root(const struct container *container, struct error *err)
{
	const char *path = container->record.rootfs;

	if (!string_list_has(&container->record.leases, path))
		return 0;
	auto_close int root = open_at(AT_FDCWD, path, O_RDONLY | O_DIRECTORY);
	int result = root < 0 ? root : or_errno(syncfs(root));
	return result < 0 ? fail(err, result, "write its files to disk") : 0;
}
