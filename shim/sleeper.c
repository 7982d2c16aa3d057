/* What /proc says of an idle container: whether anything would miss it if it hibernated. */
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/xattr.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "runtime/checkpoint/process_status.h"
#include "shim/idle.h"

#define MAX_TABLE_BYTES (16 << 20)

/* A row of /proc/PID/net/unix ends with the inode, and then the name if there is one. */
static bool has_name(const char *table, ino_t inode)
{
	for (const char *row = strchr(table, '\n'); row; row = strchr(row + 1, '\n')) {
		const char *field = row + 1;
		char *end;
		for (int i = 0; i < 6; i++) {
			field += strcspn(field, " \n");
			field += strspn(field, " ");
		}
		if (strtoull(field, &end, 10) == inode && *end == ' ')
			return true;
	}
	return false;
}

static bool socket_can_be_reached(struct arena *arena, pid_t pid, const char *fd, ino_t inode,
				  struct buffer *unix_table)
{
	char protocol[32] = "";

	if (getxattr(arena_printf(arena, "/proc/%d/fd/%s", pid, fd), "system.sockprotoname",
		     protocol, sizeof(protocol) - 1) < 0)
		return true;
	if (!text_after(protocol, "UNIX"))
		return !text_is(protocol, "NETLINK");
	if (unix_table->size == 0 &&
	    read_file_at(AT_FDCWD, arena_printf(arena, "/proc/%d/net/unix", pid), MAX_TABLE_BYTES,
			 unix_table) < 0)
		return true;
	return has_name(buffer_text(unix_table), inode);
}

static bool process_can_be_reached(struct arena *arena, pid_t pid)
{
	auto_closedir DIR *fds = open_listing(AT_FDCWD, arena_printf(arena, "/proc/%d/fd", pid));
	auto_buffer struct buffer unix_table = {};
	struct stat status;

	if (!fds)
		return errno != ENOENT && errno != ESRCH;
	for (struct dirent *fd; (fd = next_entry(fds));)
		if (fstatat(dirfd(fds), fd->d_name, &status, 0) == 0 && S_ISSOCK(status.st_mode) &&
		    socket_can_be_reached(arena, pid, fd->d_name, status.st_ino, &unix_table))
			return true;
	return false;
}

/* On a crowded node, it can get as little CPU time as one that is idle. */
static bool process_has_work(struct arena *arena, pid_t pid)
{
	pid_list threads = {};

	process_list_threads(arena, pid, &threads);
	for_each(thread, threads) {
		auto_buffer struct buffer status = {};
		process_status_read(*thread, &status);
		if (strstr(buffer_text(&status), "\nState:\tR") ||
		    strstr(buffer_text(&status), "\nState:\tD"))
			return true;
	}
	return false;
}

int sleeper_must_stay_awake(struct arena *arena, const struct cgroup *cgroup, struct error *err)
{
	pid_list pids = {};

	if (cgroup_processes(arena, cgroup, &pids, err) < 0)
		return err->code;
	for_each(pid, pids)
		if (process_has_work(arena, *pid) || process_can_be_reached(arena, *pid))
			return 1;
	return 0;
}

static bool mask_has(const struct buffer *status, const char *name, int signal)
{
	return process_status_field(status, name, 16) >> (signal - 1) & 1;
}

static bool thread_may_take(int threads, const char *name, int signal)
{
	auto_close int thread = open_at(threads, name, O_PATH | O_DIRECTORY);
	auto_buffer struct buffer status = {};
	char call[256], *end;

	if (read_file_at(thread, "status", MAX_TABLE_BYTES, &status) < 0 ||
	    read_value_at(thread, "syscall", call, sizeof(call)) < 0)
		return true;
	/* sigwait() shows the signals that it waits for as not blocked. "running" has no number. */
	return strtol(call, &end, 10) == SYS_rt_sigtimedwait || end == call ||
	       mask_has(&status, "SigCgt", signal) || mask_has(&status, "SigBlk", signal);
}

bool sleeper_ignores(pid_t init, int signal)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/task", init);
	auto_closedir DIR *threads = open_listing(AT_FDCWD, path);
	if (!threads)
		return false;
	for (struct dirent *thread; (thread = next_entry(threads));)
		if (thread_may_take(dirfd(threads), thread->d_name, signal))
			return false;
	return errno == 0;
}
