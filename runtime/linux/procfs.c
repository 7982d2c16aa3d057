#include "runtime/linux/procfs.h"

#include <linux/magic.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/number.h"
#include "base/path.h"
#include "runtime/linux/mount/calls.h"

#define STAY_INSIDE (RESOLVE_BENEATH | RESOLVE_NO_XDEV | RESOLVE_NO_MAGICLINKS)

int procfs_open(struct error *err)
{
	auto_close int proc = open_at(AT_FDCWD, "/proc", O_PATH | O_DIRECTORY);
	char self[16] = "";
	uint64_t pid;

	if (proc < 0)
		return fail(err, proc, "open /proc");
	if (!is_on_file_system(proc, PROC_SUPER_MAGIC))
		return refuse(err, "the host's /proc is not a proc file system");
	/* In that of another PID namespace, the number of our process would name a stranger. */
	if (readlinkat(proc, "self", self, sizeof(self) - 1) <= 0 ||
	    parse_unsigned(self, INT32_MAX, &pid) < 0 || (pid_t)pid != getpid())
		return refuse(err,
			      "/proc is not that of the caller's PID namespace; mount one that is");
	return take_fd(&proc);
}

int procfs_make_whole(struct error *err)
{
	return mount_new(&(struct file_system){"proc", "proc"}, err);
}

int procfs_write(int proc, const char *path, const char *value)
{
	auto_close int fd = open_resolving(proc, path, O_WRONLY, STAY_INSIDE);

	/* Something covers it, as where runcage itself runs in a container. */
	if (fd == -EXDEV) {
		auto_close int fresh = procfs_make_whole(&(struct error){});
		fd = fresh < 0 ? fd : open_resolving(fresh, path, O_WRONLY, STAY_INSIDE);
	}
	int written = fd < 0 ? fd : or_errno(TEMP_FAILURE_RETRY(write(fd, value, strlen(value))));
	/* A sysctl takes the numbers that it has room for, and leaves the rest. */
	return written < 0 ? written : (size_t)written < strlen(value) ? -EINVAL : 0;
}

int procfs_set_sysctl(int proc, const char *key, const char *value, struct error *err)
{
	auto_arena struct arena arena = {};
	int result =
		procfs_write(proc, arena_printf(&arena, "sys/%s", sysctl_path(&arena, key)), value);

	return result < 0 ? fail(err, result, "set the sysctl %s to \"%s\"", key, value) : 0;
}
