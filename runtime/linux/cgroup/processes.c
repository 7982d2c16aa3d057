/* Lists, signals and ends the processes of a cgroup, and then removes it. */
#include <signal.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "runtime/linux/cgroup/files.h"
#include "runtime/linux/cgroup/mark.h"
#include "runtime/linux/cgroup/scope.h"

/* A process that has many gigabytes to give back takes its time to die. */
#define DESTROY_TIMEOUT_MS 30000

static int compare_pids(const void *one, const void *other)
{
	return *(const pid_t *)one - *(const pid_t *)other;
}

/* v1 lists a process in each cgroup that has one of its threads. */
static int list_once_each(struct arena *arena, const char *path, pid_list *pids)
{
	int result = cgroup_list_processes(arena, path, pids);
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

static int thaw_one(int parent, const char *name, int cgroup, void *context)
{
	(void)parent, (void)name, (void)context;
	return write_value_at(cgroup, "freezer.state", "THAWED");
}

/* What v1 has frozen cannot die, and a container may have frozen a cgroup of its own. */
static void thaw_to_die(const struct cgroup *cgroup)
{
	const struct cgroup_directory *freezer = cgroup_find(cgroup, "freezer");

	if (freezer && !cgroup_is_v2(freezer))
		cgroup_walk(freezer->path, thaw_one, NULL);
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
	bool killed = signal == SIGKILL && cgroup_is_v2(directory) &&
		      cgroup_write(directory->path, "cgroup.kill", "1") == 0;
	int result = killed ? 0 : signal_each(cgroup, directory->path, signal);

	if (signal == SIGKILL)
		thaw_to_die(cgroup);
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

static int remove_one(int parent, const char *name, int cgroup, void *context)
{
	(void)cgroup, (void)context;
	return or_errno(unlinkat(parent, name, AT_REMOVEDIR));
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
		result = cgroup_walk(path, remove_one, NULL);
	}
	/* A read-only mount refuses even to remove what was never made. */
	return result == 0 || cgroup_is_gone(result) || access(path, F_OK) < 0 ? 0 : result;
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
