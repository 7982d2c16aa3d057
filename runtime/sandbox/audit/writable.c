#include "runtime/sandbox/audit/writable.h"

#include <linux/magic.h>
#include <sys/statfs.h>
#include <sys/statvfs.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"

#define MOST_MOUNTINFO_BYTES (16 << 20)
#define MOUNT_POINT_FIELD 5
#define MQUEUE_MAGIC 0x19800202

static const long kernel_file_systems[] = {
	PROC_SUPER_MAGIC,    SYSFS_MAGIC,  DEVPTS_SUPER_MAGIC, CGROUP_SUPER_MAGIC,
	CGROUP2_SUPER_MAGIC, MQUEUE_MAGIC, SELINUX_MAGIC,
};

/* The kernel writes a space, a tab, a newline and a backslash as \ooo. */
static char *unescaped(char *path)
{
	char *to = path;

	for (const char *from = path; *from; from++, to++) {
		*to = *from;
		if (*from == '\\' && strspn(from + 1, "01234567") >= 3) {
			*to = (char)((from[1] & 3) << 6 | (from[2] & 7) << 3 | (from[3] & 7));
			from += 3;
		}
	}
	*to = '\0';
	return path;
}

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

static int add_if_writable(struct writable_space *space, int root, char *line, struct error *err)
{
	char *field = NULL;
	struct stat status;

	for (int i = 0; i < MOUNT_POINT_FIELD; i++)
		field = strsep(&line, " ");
	if (!field || !text_after(line, "rw"))
		return 0;
	auto_close int fd = open_in_root(root, unescaped(field), O_PATH);
	/* Such a mount lies hidden under another. */
	if (fd == -ENOENT || fd == -ENOTDIR)
		return 0;
	if (fd < 0)
		return fail(err, fd, "open %s in the container", field);
	if (holds_writable_files(fd, &status))
		*array_push(&space->arena, &space->mounts) = (struct writable_mount){
			arena_string(&space->arena, field), take_fd(&fd), status};
	return 0;
}

int writable_space_open(pid_t init, struct writable_space *space, struct error *err)
{
	auto_buffer struct buffer table = {};
	const char *folder = arena_printf(&space->arena, "/proc/%d", init);
	auto_close int process = open_at(AT_FDCWD, folder, O_PATH);
	auto_close int root = process < 0 ? process : open_at(process, "root", O_PATH);
	int result =
		root < 0 ? root : read_file_at(process, "mountinfo", MOST_MOUNTINFO_BYTES, &table);
	if (result < 0)
		return fail(err, result, "read the container's mounts");

	for (char *rest = table.bytes, *line; result == 0 && (line = strsep(&rest, "\n"));)
		result = add_if_writable(space, root, line, err);
	return result;
}

void writable_space_close(struct writable_space *space)
{
	for_each(mount, space->mounts)
		close_fd(&mount->fd);
	arena_release(&space->arena);
	*space = (struct writable_space){};
}

bool writable_space_is_full(const struct writable_space *space)
{
	struct statfs system;

	for_each(mount, space->mounts)
		if (fstatfs(mount->fd, &system) == 0 && system.f_type == TMPFS_MAGIC &&
		    ((system.f_blocks && !system.f_bavail) || (system.f_files && !system.f_ffree)))
			return true;
	return false;
}
