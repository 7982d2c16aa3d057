/* The processes that a dump would harm. */
#include <limits.h>
#include <stdio.h>

#include "base/file.h"
#include "base/number.h"
#include "runtime/checkpoint/obstacles/obstacles.h"

/* 0 for a process that has ended. A zombie still has its PID namespace, but no other. */
static ino_t namespace_of(int proc, uint64_t pid, const char *name)
{
	char path[48];
	struct stat status;

	snprintf(path, sizeof(path), "%ju/ns/%s", (uintmax_t)pid, name);
	return fstatat(proc, path, &status, 0) < 0 ? 0 : status.st_ino;
}

static int refuse_in_namespace(const pid_list *processes, pid_t init, const char *name,
			       struct error *err)
{
	auto_closedir DIR *listing = open_listing(AT_FDCWD, "/proc");
	uint64_t pid;

	if (!listing)
		return fail(err, -errno, "list the processes");
	int proc = dirfd(listing);
	ino_t own = namespace_of(proc, init, name);
	for (struct dirent *entry; own && (entry = next_entry(listing));)
		if (parse_unsigned(entry->d_name, INT_MAX, &pid) == 0 &&
		    namespace_of(proc, pid, name) == own && !array_has(*processes, (pid_t)pid) &&
		    namespace_of(proc, pid, "mnt") != 0)
			return fail_saying(
				err, -EBUSY,
				"process %ju, which is not the container's, is in its %s namespace, and would lose that",
				(uintmax_t)pid, name);
	return 0;
}

int obstacles_in_strays(const struct subject *subject, struct error *err)
{
	const struct dump *dump = subject->dump;
	const pid_list *processes = &subject->processes;
	uint64_t own = dump->plan->new_namespaces;

	for_each(pid, *processes) {
		auto_buffer struct buffer status = {};
		int result = *pid == dump->init ? -ESRCH : process_status_read(*pid, &status);
		if (result < 0 && result != -ESRCH)
			return fail(err, result, "look at process %d", *pid);
		pid_t parent = (pid_t)process_status_field(&status, "PPid", 10);
		if (result == 0 && !array_has(*processes, parent))
			return fail_saying(
				err, -EBUSY,
				"process %d, from `exec` or another way in, still runs, and a dump would lose it",
				*pid);
	}
	/* The end of an init kills all in its PID namespace, and a resume makes a new IPC one. */
	bool ends_pid = !dump->options->leave_running && own & CLONE_NEWPID;
	bool splits_ipc = dump->kept && own & CLONE_NEWIPC;
	if (ends_pid && refuse_in_namespace(processes, dump->init, "pid", err) < 0)
		return err->code;
	return splits_ipc ? refuse_in_namespace(processes, dump->init, "ipc", err) : 0;
}
