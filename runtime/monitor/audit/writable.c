#include "runtime/monitor/audit/writable.h"

#include <linux/magic.h>
#include <sys/mount.h>
#include <sys/param.h>
#include <sys/statfs.h>
#include <sys/statvfs.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "base/process.h"
#include "base/text.h"

#define MQUEUE_MAGIC 0x19800202
/* A disk refuses a write while it still has a few blocks. */
#define FULL_MARGIN (4 << 20)

static const long kernel_file_systems[] = {
	PROC_SUPER_MAGIC,    SYSFS_MAGIC,  DEVPTS_SUPER_MAGIC, CGROUP_SUPER_MAGIC,
	CGROUP2_SUPER_MAGIC, MQUEUE_MAGIC, SELINUX_MAGIC,
};

static bool holds_writable_files(int fd, struct stat *status)
{
	struct statfs system;

	if (fstatfs(fd, &system) < 0 || system.f_flags & ST_RDONLY || fstat(fd, status) < 0)
		return false;
	for_each_in_array(type, kernel_file_systems)
		if (system.f_type == *type)
			return false;
	return S_ISDIR(status->st_mode) || S_ISREG(status->st_mode);
}

static int add_if_writable(struct writable_space *space, int root, const struct mount_entry *entry,
			   struct error *err)
{
	struct stat status;

	if (entry->attributes & MOUNT_ATTR_RDONLY)
		return 0;
	auto_close int fd = open_in_root(root, entry->point, O_PATH);
	/* Such a mount lies hidden under another. */
	if (fd == -ENOENT || fd == -ENOTDIR)
		return 0;
	if (fd < 0)
		return fail(err, fd, "open %s in the container", entry->point);
	if (holds_writable_files(fd, &status))
		*array_push(&space->arena, &space->mounts) =
			(struct writable_mount){entry->point, take_fd(&fd), status};
	return 0;
}

const char *writable_space_path(const struct writable_space *space, const char *in_namespace)
{
	const char *rest = text_after(in_namespace, space->root_path);

	if (text_is(rest, ""))
		return "/";
	return rest && *rest == '/' ? rest : NULL;
}

static int read_mounts(pid_t init, struct writable_space *space, struct error *err)
{
	mount_table all = {};

	if (mount_table_read(&space->arena, init, &all, err) < 0)
		return err->code;
	for_each(entry, all) {
		entry->point = writable_space_path(space, entry->point);
		if (entry->point)
			*array_push(&space->arena, &space->table) = *entry;
	}
	return 0;
}

int writable_space_open(pid_t init, const char *root_path, bool has_own_root,
			struct writable_space *space, struct error *err)
{
	auto_close int root = process_open_root(init, root_path);

	if (root < 0)
		return fail(err, root, "read the container's mounts");
	space->root_path = root_path;
	int result = read_mounts(init, space, err);
	for_each(entry, space->table)
		result = result ?: add_if_writable(space, root, entry, err);
	for_each(mount, space->mounts)
		if (has_own_root && text_is(mount->path, "/"))
			space->own_root = mount;
	space->root = take_fd(&root);
	return result;
}

void writable_space_close(struct writable_space *space)
{
	for_each(mount, space->mounts)
		close_fd(&mount->fd);
	if (space->root > 0)
		close_fd(&space->root);
	arena_release(&space->arena);
	*space = (struct writable_space){};
}

bool writable_space_is_full(const struct writable_space *space)
{
	struct statfs system;

	for_each(mount, space->mounts) {
		if (fstatfs(mount->fd, &system) < 0 ||
		    (mount != space->own_root && system.f_type != TMPFS_MAGIC))
			continue;
		uint64_t margin =
			system.f_type == TMPFS_MAGIC
				? 0
				: MIN((uint64_t)FULL_MARGIN / system.f_bsize, system.f_blocks / 16);
		if ((system.f_blocks && system.f_bavail <= margin) ||
		    (system.f_files && !system.f_ffree))
			return true;
	}
	return false;
}
