/* What /proc says of an idle container: whether anything would miss it if it hibernated. */
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/xattr.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "runtime/checkpoint/listeners.h"
#include "runtime/checkpoint/process_status.h"
#include "shim/idle/idle.h"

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

struct surveying {
	struct arena *arena;
	struct survey *survey;
	/* Read at the first Unix socket. */
	struct buffer unix_table;
};

static bool has_unix_name(struct surveying *surveying, const struct open_file *file)
{
	if (surveying->unix_table.size == 0 &&
	    read_file_at(AT_FDCWD, arena_printf(surveying->arena, "/proc/%d/net/unix", file->pid),
			 MAX_TABLE_BYTES, &surveying->unix_table) < 0)
		return true;
	return has_name(buffer_text(&surveying->unix_table), file->status.stx_ino);
}

static enum awake_reason add_port(struct ports *ports, uint16_t port)
{
	size_t at = 0;

	while (at < ports->count && ports->numbers[at] < port)
		at++;
	if (at < ports->count && ports->numbers[at] == port)
		return AWAKE_FOR_NOTHING;
	if (ports->count == MAX_PORTS)
		return AWAKE_FOR_SOCKET;
	for (size_t i = ports->count++; i > at; i--)
		ports->numbers[i] = ports->numbers[i - 1];
	ports->numbers[at] = port;
	return AWAKE_FOR_NOTHING;
}

static enum awake_reason judge_socket(struct surveying *surveying, const struct open_file *file)
{
	auto_close int socket = open_file_copy(file);
	struct listener listener;
	char protocol[32] = "";

	/* It has been closed meanwhile. */
	if (fgetxattr(socket, "system.sockprotoname", protocol, sizeof(protocol) - 1) < 0)
		return AWAKE_FOR_CONNECTION;
	if (text_after(protocol, "UNIX"))
		return has_unix_name(surveying, file) ? AWAKE_FOR_SOCKET : AWAKE_FOR_NOTHING;
	if (text_is(protocol, "NETLINK"))
		return AWAKE_FOR_NOTHING;
	if (!text_after(protocol, "TCP"))
		return AWAKE_FOR_SOCKET;
	if (!listener_describe(socket, &listener) || listener.queued > 0)
		return AWAKE_FOR_CONNECTION;
	return add_port(&surveying->survey->ports, listener.port);
}

static int note_socket(void *context, const struct open_file *file, struct error *err)
{
	struct surveying *surveying = context;

	(void)err;
	if (S_ISSOCK(file->status.stx_mode) && !surveying->survey->reason)
		surveying->survey->reason = judge_socket(surveying, file);
	return 0;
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

int sleeper_survey(const struct container *container, struct survey *survey, struct error *err)
{
	struct arena *arena = container->arena;
	struct surveying surveying = {arena, survey};
	pid_list pids = {};

	*survey = (struct survey){.has_network = !container->record.loopback_only,
				  .init = container->record.init};
	int result = cgroup_processes(arena, &container->record.cgroup, &pids, err)
			     ?: open_files_visit(arena, &pids, note_socket, &surveying, err);
	buffer_release(&surveying.unix_table);
	for_each(pid, pids)
		if (!survey->reason && process_has_work(arena, *pid))
			survey->reason = AWAKE_FOR_WORK;
	return result;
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
