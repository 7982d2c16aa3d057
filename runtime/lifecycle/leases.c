/* What a caller has made for one container alone, and `delete` takes away with it. */
#include <linux/major.h>
#include <sys/ioctl.h>
#include <sys/mount.h>

#include "base/file.h"
#include "base/path.h"
#include "runtime/lifecycle/shared.h"
#include "runtime/linux/remove.h"

/* EXT4_IOC_SHUTDOWN, with EXT4_GOING_FLAGS_NOLOGFLUSH. */
#define SHUT_DOWN _IOR('X', 125, uint32_t)
#define WRITE_NOTHING 2

/* An unmount would first write out all that is about to be deleted. */
static void abandon_loop_mount(const char *path)
{
	auto_close int top = open_at(AT_FDCWD, path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
	struct statx status;

	if (statx(top, "", AT_EMPTY_PATH, 0, &status) == 0 &&
	    status.stx_attributes & STATX_ATTR_MOUNT_ROOT && status.stx_dev_major == LOOP_MAJOR)
		ioctl(top, SHUT_DOWN, &(uint32_t){WRITE_NOTHING});
}

static bool lies_in_earlier(const string_list *leases, size_t index)
{
	for (size_t i = 0; i < index; i++)
		if (path_is_within(leases->items[index], leases->items[i]))
			return true;
	return false;
}

int leases_return(const string_list *leases, struct error *err)
{
	for (size_t i = leases->count; i-- > 0;) {
		const char *path = leases->items[i];
		/* Only then does its file go too. */
		if (lies_in_earlier(leases, i))
			abandon_loop_mount(path);
		umount2(path, MNT_DETACH | UMOUNT_NOFOLLOW);
		if (remove_all(path, err) < 0)
			return err->code;
	}
	return 0;
}

int container_sync_root(const struct container *container, struct error *err)
{
	if (!record_leases_root(&container->record))
		return 0;
	auto_close int root = open_at(AT_FDCWD, container->record.rootfs, O_RDONLY | O_DIRECTORY);
	int result = root < 0 ? root : or_errno(syncfs(root));
	return result < 0 ? fail(err, result, "write its files to disk") : 0;
}
