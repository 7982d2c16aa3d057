#include "runtime/linux/seccomp/chmod_helper.h"

#include <limits.h>
#include <linux/capability.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/number.h"
#include "base/path.h"
#include "base/process.h"
#include "runtime/linux/credentials.h"
#include "runtime/linux/seccomp/calls.h"
#include "spec/mount_options.h"

#define CALL_TIMEOUT_MS 10000
/* The helper is outside the container's CPU limit, so a flood of calls must not keep it busy. */
#define REST_MICROSECONDS 2000
#define LARGEST_STATUS (1 << 20)
#define FILE_CAPABILITIES \
	(1 << CAP_DAC_OVERRIDE | 1 << CAP_DAC_READ_SEARCH | 1 << CAP_FOWNER | 1 << CAP_FSETID)

/* Any of the four calls, as fchmodat2() would say it. */
struct chmod_call {
	int folder;
	char path[PATH_MAX];
	mode_t mode;
	unsigned flags;
};

bool chmod_helper_is_needed(const struct plan *plan)
{
	struct stat status;

	if (!(plan->forbidden_modes & S_ISGID) || plan->rootless)
		return false;
	for_each(mount, plan->config->mounts)
		if (mount_is_bind(mount) && !mount_is_read_only(mount, false) &&
		    stat(mount->source, &status) == 0 && S_ISDIR(status.st_mode) &&
		    status.st_mode & S_ISGID)
			return true;
	return false;
}

/* Here and below, `caller` is the calling thread's folder in /proc. */
static int read_path(int caller, uint64_t address, char path[PATH_MAX])
{
	auto_close int memory = open_at(caller, "mem", O_RDONLY);
	ssize_t size = memory < 0 ? -1 : pread(memory, path, PATH_MAX, (off_t)address);

	if (size > 0 && memchr(path, '\0', size))
		return 0;
	return size == PATH_MAX ? -ENAMETOOLONG : -EFAULT;
}

static int read_call(int caller, const struct seccomp_data *data, struct chmod_call *call)
{
	const __u64 *args = data->args;
	uint64_t number;

	if (data->nr == CALL_fchmod) {
		*call = (struct chmod_call){(int)args[0], "", args[1], AT_EMPTY_PATH};
		return call->folder < 0 ? -EBADF : 0;
	}
	bool plain = data->nr == CALL_chmod;
	*call = (struct chmod_call){plain ? AT_FDCWD : (int)args[0], "", args[plain ? 1 : 2],
				    data->nr == CALL_fchmodat2 ? args[3] : 0};
	if (call->flags & ~(AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW))
		return -EINVAL;
	int result = read_path(caller, args[plain ? 0 : 1], call->path);
	/* libc names a descriptor this way, and "self" would be the helper. */
	const char *descriptor = result < 0 ? NULL : text_after(call->path, "/proc/self/fd/");
	if (descriptor && !call->flags && parse_unsigned(descriptor, INT_MAX, &number) == 0)
		*call = (struct chmod_call){(int)number, "", call->mode, AT_EMPTY_PATH};
	return result;
}

/* The words after `label` in the text of /proc/PID/status, where a name cannot forge a line. */
static string_list status_words(struct arena *arena, const char *status, const char *label)
{
	const char *line = strstr(status, label);

	line = line ? line + strlen(label) : "";
	return split_words(arena, arena_copy(arena, line, strcspn(line, "\n")));
}

static int become_caller(struct arena *arena, int caller)
{
	auto_buffer struct buffer status = {};
	auto_close int root = open_at(caller, "root", O_PATH | O_DIRECTORY);
	struct oci_process process = {};
	struct process_plan plan = {&process};
	struct stat its, ours;
	struct error err;

	if (root < 0 || read_file_at(caller, "status", LARGEST_STATUS, &status) < 0)
		return -EPERM;
	const string_list uids = status_words(arena, status.bytes, "\nUid:");
	const string_list gids = status_words(arena, status.bytes, "\nGid:");
	const string_list groups = status_words(arena, status.bytes, "\nGroups:");
	const string_list effective = status_words(arena, status.bytes, "\nCapEff:");
	if (uids.count != 4 || gids.count != 4 || effective.count != 1)
		return -EPERM;

	/* The fourth id is the one for files. */
	process.user.uid = strtoul(uids.items[3], NULL, 10);
	process.user.gid = strtoul(gids.items[3], NULL, 10);
	for_each(group, groups)
		*array_push(arena, &process.user.additional_gids) = strtoul(*group, NULL, 10);
	/* Capabilities of another user namespace are none here. */
	if (fstatat(caller, "ns/user", &its, 0) == 0 && stat("/proc/self/ns/user", &ours) == 0 &&
	    its.st_ino == ours.st_ino)
		plan.capabilities.permitted = plan.capabilities.effective =
			strtoull(effective.items[0], NULL, 16) & FILE_CAPABILITIES;
	if (fchdir(root) < 0 || chroot(".") < 0 || credentials_take_ids(&plan, false, &err) < 0 ||
	    prctl(PR_SET_DUMPABLE, 0) < 0 || credentials_take_capabilities(&plan, &err) < 0)
		return -EPERM;
	return 0;
}

/* What is checked is what is changed, as both go through one descriptor. */
static int change_folder(struct arena *arena, int own_fds, int start, const struct chmod_call *call)
{
	int flags = O_PATH | (call->flags & AT_SYMLINK_NOFOLLOW ? O_NOFOLLOW : 0);
	struct stat status;

	if (start < 0 && call->path[0] != '/')
		return -EBADF;
	auto_close int target =
		!call->path[0] && call->flags & AT_EMPTY_PATH
			? or_errno(dup(start))
			: open_resolving(start, call->path, flags, RESOLVE_NO_MAGICLINKS);
	if (target < 0)
		return target;
	if (fstat(target, &status) < 0 || !S_ISDIR(status.st_mode))
		return -EPERM;
	return or_errno(fchmodat(own_fds, arena_printf(arena, "%d", target), call->mode, 0));
}

/* In a process of its own, since it gives up its root and its privileges. */
static int carry_out(int listener, const struct seccomp_notif *notice)
{
	auto_arena struct arena arena = {};
	auto_close int own_fds = open_at(AT_FDCWD, "/proc/self/fd", O_PATH);
	auto_close int caller =
		open_at(AT_FDCWD, arena_printf(&arena, "/proc/%u", notice->pid), O_PATH);
	struct chmod_call call;

	/* While the call still waits, the pid has not become another process's. */
	if (own_fds < 0 || caller < 0 ||
	    ioctl(listener, SECCOMP_IOCTL_NOTIF_ID_VALID, &notice->id) < 0)
		return -EPERM;
	close(listener);
	int result = read_call(caller, &notice->data, &call);
	if (result < 0)
		return result;
	auto_close int start = open_at(
		caller,
		call.folder == AT_FDCWD ? "cwd" : arena_printf(&arena, "fd/%d", call.folder),
		O_PATH);
	return become_caller(&arena, caller) ?: change_folder(&arena, own_fds, start, &call);
}

static int answer_to(int listener, const struct seccomp_notif *notice)
{
	auto_dismiss int worker = -1;
	pid_t pid = process_clone(0, -1, &worker);

	if (pid == 0)
		_exit(process_close_others(3, &listener, 1) < 0 ? EPERM
								: -carry_out(listener, notice));
	if (pid < 0 || wait_readable(worker, clock_now_ms() + CALL_TIMEOUT_MS) < 0)
		return -EPERM;
	int status = process_reap(worker);
	return status >= 0 && status < 128 ? -status : -EPERM;
}

bool chmod_helper_answer(int listener)
{
	struct pollfd watched = {listener, POLLIN};
	struct seccomp_notif notice = {};

	if (TEMP_FAILURE_RETRY(poll(&watched, 1, -1)) <= 0 || !(watched.revents & POLLIN))
		return false;
	/* Either fails if the caller has been killed or interrupted meanwhile. */
	if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &notice) == 0)
		ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND,
		      &(struct seccomp_notif_resp){.id = notice.id,
						   .error = answer_to(listener, &notice)});
	usleep(REST_MICROSECONDS);
	return true;
}
