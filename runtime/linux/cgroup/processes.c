/* Lists, signals and ends the processes of a cgroup, and then removes it. */
#include <limits.h>
#include <signal.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/number.h"
#include "runtime/linux/cgroup/scope.h"

/* A process that has many gigabytes to give back takes its time to die. */
#define DESTROY_TIMEOUT_MS 30000

/* Whether an error says that a cgroup is not there, or not any more. */
static bool is_gone(int code)
{
	return code == -ENOENT || code == -ENODEV || code == -ENOTDIR || code == -ENAMETOOLONG;
}

/* What to do with each cgroup of a tree. */
struct visit {
	enum {
		LIST,
		THAW,
		REMOVE
	} action;
	/* For LIST, which adds the processes that the caller's PID namespace can see. */
	struct arena *arena;
	pid_list *pids;
};

static int add_processes(int cgroup, const struct visit *visit)
{
	auto_buffer struct buffer text = {};
	int result = read_file_at(cgroup, "cgroup.procs", CGROUP_MAX_BYTES, &text);

	/* The processes of a threaded cgroup are listed in the domain above it. */
	if (result < 0)
		return result == -EOPNOTSUPP ? 0 : result;
	for (char *rest = text.bytes, *line; (line = strsep(&rest, "\n"));) {
		uint64_t pid;
		if (parse_unsigned(line, INT_MAX, &pid) == 0 && pid > 0)
			*array_push(visit->arena, visit->pids) = (pid_t)pid;
	}
	return 0;
}

/* Visits the cgroups beneath `name`, deepest first, and then that one. Skips any that is gone. */
static int walk(int parent, const char *name, const struct visit *visit)
{
	auto_closedir DIR *listing = open_listing(parent, name);
	int result = listing ? 0 : or_errno(-1);

	for (struct dirent *entry; result == 0 && (entry = next_entry(listing));)
		if (entry->d_type == DT_DIR)
			result = walk(dirfd(listing), entry->d_name, visit);
	if (result == 0 && visit->action == LIST)
		result = add_processes(dirfd(listing), visit);
	else if (result == 0 && visit->action == THAW)
		result = write_value_at(dirfd(listing), "freezer.state", "THAWED");
	else if (result == 0)
		result = or_errno(unlinkat(parent, name, AT_REMOVEDIR));
	return is_gone(result) ? 0 : result;
}

static int compare_pids(const void *one, const void *other)
{
	return *(const pid_t *)one - *(const pid_t *)other;
}

/* v1 lists a process in each cgroup that has one of its threads. */
static int list_once_each(struct arena *arena, const char *path, pid_list *pids)
{
	int result = walk(AT_FDCWD, path, &(struct visit){LIST, arena, pids});
	size_t kept = 0;

	if (result < 0 || pids->count == 0)
		return result;
	qsort(pids->items, pids->count, sizeof(pid_t), compare_pids);
	for_each(pid, *pids)
		if (kept == 0 || pids->items[kept - 1] != *pid)
			pids->items[kept++] = *pid;
	pids->count = kept;
	return 0;
}

int cgroup_processes(struct arena *arena, const struct cgroup *cgroup, pid_list *pids,
		     struct error *err)
{
	const struct cgroup_directory *directory = cgroup_main_directory(cgroup);

	*pids = (pid_list){};
	if (!directory || !cgroup_is_ours(cgroup))
		return 0;
	int result = list_once_each(arena, directory->path, pids);
	return result < 0 ? fail(err, result, "list the processes of cgroup %s", directory->path)
			  : 0;
}

int cgroup_check_unused(const struct cgroup *cgroup, struct error *err)
{
	auto_arena struct arena arena = {};
	const char *existing = NULL;

	for_each(directory, cgroup->directories) {
		pid_list pids = {};
		if (access(directory->path, F_OK) < 0)
			continue;
		existing = directory->path;
		int result = list_once_each(&arena, existing, &pids);
		if (result < 0)
			return fail(err, result, "list the processes of cgroup %s", existing);
		/* Unlike the list, this covers the processes of other PID namespaces. */
		cgroup_counters events = cgroup_read_counters(&arena, existing, "cgroup.events");
		if (pids.count > 0 || cgroup_counter(&events, "populated").value)
			return fail_saying(err, -EBUSY, "cgroup %s is in use: it has processes",
					   existing);
	}
	if (existing && cgroup_is_frozen(cgroup))
		return fail_saying(err, -EBUSY, "cgroup %s is frozen", existing);
	return 0;
}

/* While they are frozen none can fork, or end and leave its pid to a stranger. */
static int signal_each(const struct cgroup *cgroup, const char *path, int signal)
{
	auto_arena struct arena arena = {};
	struct error ignored;
	pid_list pids = {};

	bool froze = !cgroup_is_frozen(cgroup) && cgroup_freeze(cgroup, true, &ignored) == 0;
	int result = list_once_each(&arena, path, &pids);
	for_each(pid, pids)
		if (kill(*pid, signal) < 0 && errno != ESRCH)
			result = or_errno(-1);
	if (froze)
		cgroup_freeze(cgroup, false, &ignored);
	return result;
}

static int signal_directory(const struct cgroup *cgroup, const struct cgroup_directory *directory,
			    int signal)
{
	const struct cgroup_directory *freezer = cgroup_find(cgroup, "freezer");
	bool killed = signal == SIGKILL && cgroup_is_v2(directory) &&
		      cgroup_write(directory->path, "cgroup.kill", "1") == 0;
	int result = killed ? 0 : signal_each(cgroup, directory->path, signal);

	/* What v1 has frozen cannot die, and a container may have frozen a cgroup of its own. */
	if (signal == SIGKILL && freezer && !cgroup_is_v2(freezer))
		walk(AT_FDCWD, freezer->path, &(struct visit){THAW});
	return result;
}

int cgroup_signal(const struct cgroup *cgroup, int signal, struct error *err)
{
	const struct cgroup_directory *directory = cgroup_main_directory(cgroup);

	if (!directory || !cgroup_is_ours(cgroup))
		return 0;
	int result = signal_directory(cgroup, directory, signal);
	return result < 0 ? fail(err, result, "signal the processes of cgroup %s", directory->path)
			  : 0;
}

static int destroy_directory(const struct cgroup *cgroup, const struct cgroup_directory *directory,
			     int64_t deadline)
{
	const char *path = directory->path;
	int result = or_errno(rmdir(path));

	for (unsigned attempt = 0; result == -EBUSY && clock_timeout(deadline) > 0; attempt++) {
		signal_directory(cgroup, directory, SIGKILL);
		if (attempt > 0)
			cgroup_back_off(attempt);
		if (cgroup_is_v2(directory))
			cgroup_await_event(path, "populated", 0, deadline);
		result = walk(AT_FDCWD, path, &(struct visit){REMOVE});
	}
	/* A read-only mount refuses even to remove what was never made. */
	return result == 0 || is_gone(result) || access(path, F_OK) < 0 ? 0 : result;
}

int cgroup_destroy(const struct cgroup *cgroup, struct error *err)
{
	const struct cgroup_directory *first = cgroup_main_directory(cgroup);
	int64_t deadline = clock_now_ms() + DESTROY_TIMEOUT_MS;
	int failure = 0;

	if (!first || !cgroup_is_ours(cgroup))
		return 0;
	/* Emptying this one empties them all, and it has the quickest way to do so. */
	int result = destroy_directory(cgroup, first, deadline);
	if (result < 0)
		return fail(err, result, "remove cgroup %s", first->path);
	if (cgroup->anchor)
		result = destroy_directory(
			cgroup, &(struct cgroup_directory){.path = cgroup->anchor}, deadline);
	if (result < 0)
		failure = fail(err, result, "remove cgroup %s", cgroup->anchor);
	if (cgroup->unit)
		failure = scope_stop(cgroup, err);
	for_each(directory, cgroup->directories) {
		/* A manager that was still starting the scope may have made the first again. */
		if (directory == first && !cgroup->unit)
			continue;
		result = destroy_directory(cgroup, directory, deadline);
		if (result < 0 && failure == 0)
			failure = fail(err, result, "remove cgroup %s", directory->path);
	}
	return failure;
}
