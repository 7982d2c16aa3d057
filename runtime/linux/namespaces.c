#include "runtime/linux/namespaces.h"

#include <inttypes.h>
#include <linux/magic.h>
#include <linux/nsfs.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/process.h"
#include "base/socket.h"
#include "runtime/linux/mount/calls.h"
#include "runtime/linux/procfs.h"
#include "runtime/plan/plan.h"

static const char *const file_names[NAMESPACE_TYPES] = {
	[NAMESPACE_USER] = "user",     [NAMESPACE_IPC] = "ipc",	  [NAMESPACE_UTS] = "uts",
	[NAMESPACE_NETWORK] = "net",   [NAMESPACE_PID] = "pid",	  [NAMESPACE_MOUNT] = "mnt",
	[NAMESPACE_CGROUP] = "cgroup", [NAMESPACE_TIME] = "time",
};

#define NAMESPACE_PATH_SIZE 48

int namespace_open(pid_t pid, enum oci_namespace_type type, struct error *err)
{
	char path[NAMESPACE_PATH_SIZE];

	snprintf(path, sizeof(path), "/proc/%d/ns/%s", pid, file_names[type]);
	int fd = open_at(AT_FDCWD, path, O_RDONLY);
	return fd < 0 ? fail(err, fd, "open %s", path) : fd;
}

/* Also true for a type that this kernel lacks. */
static bool is_callers(const struct stat *namespace, enum oci_namespace_type type)
{
	char path[NAMESPACE_PATH_SIZE];
	struct stat own;

	snprintf(path, sizeof(path), "/proc/thread-self/ns/%s", file_names[type]);
	if (stat(path, &own) < 0)
		return errno == ENOENT;
	return namespace && is_same_file(&own, namespace);
}

int namespaces_differing(pid_t pid, uint64_t *flags, struct error *err)
{
	*flags = 0;
	for (enum oci_namespace_type type = 0; type < NAMESPACE_TYPES; type++) {
		char path[NAMESPACE_PATH_SIZE];
		struct stat status;

		snprintf(path, sizeof(path), "/proc/%d/ns/%s", pid, file_names[type]);
		int result = or_errno(stat(path, &status));
		if (is_callers(result < 0 ? NULL : &status, type))
			continue;
		if (result < 0)
			return fail(err, result, "find the container's %s namespace",
				    file_names[type]);
		*flags |= namespace_flag(type);
	}
	return 0;
}

int namespaces_open(const struct oci_config *config, struct namespace_set *set, struct error *err)
{
	for_each_in_array(fd, set->of)
		*fd = -1;
	for_each(entry, config->os.namespaces) {
		if (!entry->path)
			continue;
		auto_close int found = open_at(AT_FDCWD, entry->path, O_RDONLY | O_NONBLOCK);
		struct stat status;
		if (found < 0)
			return fail(err, found, "open the namespace %s", entry->path);
		if (!is_on_file_system(found, NSFS_MAGIC) || fstat(found, &status) < 0 ||
		    (uint64_t)ioctl(found, NS_GET_NSTYPE) != namespace_flag(entry->type))
			return refuse(err, "linux.namespaces: %s is not a %s namespace",
				      entry->path, file_names[entry->type]);
		if (entry->type != NAMESPACE_USER || !is_callers(&status, entry->type))
			set->of[entry->type] = take_fd(&found);
	}
	return 0;
}

void namespaces_close(struct namespace_set *set)
{
	for_each_in_array(fd, set->of)
		close_fd(fd);
}

static int join(struct namespace_set *set, enum oci_namespace_type type, uint64_t flags)
{
	if (set->of[type] < 0 || !(flags & namespace_flag(type)))
		return 0;
	if (setns(set->of[type], (int)namespace_flag(type)) < 0)
		return or_errno(-1);
	close_fd(&set->of[type]);
	return 0;
}

int namespaces_join(struct namespace_set *set, uint64_t flags, struct error *err)
{
	/* Some take the host's privileges, others those of the user namespace, which is first. */
	for (enum oci_namespace_type type = NAMESPACE_USER + 1; type < NAMESPACE_TYPES; type++)
		join(set, type, flags);
	for (enum oci_namespace_type type = NAMESPACE_USER; type < NAMESPACE_TYPES; type++) {
		int result = join(set, type, flags);
		if (result < 0)
			return fail(err, result, "join the %s namespace", file_names[type]);
	}
	return 0;
}

int namespace_set_names(const struct oci_config *config, struct error *err)
{
	if (!text_is_empty(config->hostname) &&
	    sethostname(config->hostname, strlen(config->hostname)) < 0)
		return fail(err, -errno, "set the hostname %s", config->hostname);
	if (!text_is_empty(config->domainname) &&
	    setdomainname(config->domainname, strlen(config->domainname)) < 0)
		return fail(err, -errno, "set the domainname %s", config->domainname);
	return 0;
}

int namespace_make_time(int proc, const struct oci_config *config, struct error *err)
{
	auto_buffer struct buffer offsets = {};

	for_each(clock, config->os.time_offsets)
		buffer_printf(&offsets, "%s %" PRId64 " %u\n", clock->key, clock->value.secs,
			      clock->value.nanosecs);
	if (unshare(CLONE_NEWTIME) < 0)
		return fail(err, -errno, "make a time namespace");
	int result = offsets.size ? procfs_write(proc, "self/timens_offsets", offsets.bytes) : 0;
	return result < 0 ? fail(err, result, "apply linux.timeOffsets") : 0;
}

static int call_in_child(int target, int flags, namespace_function *function, const void *context,
			 bool opens, struct error *err)
{
	auto_fd_list struct fd_list opened = {};
	struct error outcome = {};
	auto_close int child = -1;
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) < 0)
		return fail(err, -errno, "enter other namespaces");
	auto_close int ours = ends[0], theirs = ends[1];
	pid_t pid = process_clone(0, -1, &child);
	if (pid == 0) {
		prctl(PR_SET_DUMPABLE, 0);
		int result = (target == NEW_NAMESPACE ? unshare(flags) : setns(target, flags)) < 0
				     ? fail(&outcome, -errno, "enter other namespaces")
				     : function(context, &outcome);
		outcome.code = result;
		_exit(-send_with_fds(theirs, &outcome, sizeof(outcome), &result,
				     opens && result >= 0));
	}
	int status = pid < 0 ? pid : process_reap(child);
	if (status != 0 ||
	    receive_with_fds(ours, &outcome, sizeof(outcome), &opened) != sizeof(outcome))
		return fail(err, status, "enter other namespaces");
	if (outcome.code < 0)
		*err = outcome;
	return opened.count ? take_fd(&opened.fds[0]) : outcome.code;
}

int run_in_namespaces(int target, int flags, namespace_function *function, const void *context,
		      struct error *err)
{
	return call_in_child(target, flags, function, context, false, err);
}

int open_in_namespaces(int target, int flags, namespace_function *function, const void *context,
		       struct error *err)
{
	return call_in_child(target, flags, function, context, true, err);
}
