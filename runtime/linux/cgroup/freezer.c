/* Stops all the processes of a cgroup, and lets them go on. */
#include "base/clock.h"
#include "runtime/linux/cgroup/files.h"

#define FREEZE_TIMEOUT_MS 10000

static int freeze_v1(const char *path, int64_t deadline)
{
	char state[16];

	for (unsigned attempt = 0; clock_timeout(deadline) > 0; attempt++) {
		/* A parent in vfork() may never freeze while its child is frozen. */
		if (attempt % 32 == 31) {
			cgroup_write(path, "freezer.state", "THAWED");
			cgroup_back_off(attempt);
		}
		int result = cgroup_write(path, "freezer.state", "FROZEN");
		if (result == 0)
			result = cgroup_read(path, "freezer.state", state, sizeof(state));
		if (result < 0 || text_is(state, "FROZEN"))
			return result;
		cgroup_back_off(attempt % 32);
	}
	return -ETIMEDOUT;
}

static int thaw(const struct cgroup_directory *directory, struct error *err)
{
	int result = cgroup_is_v2(directory)
			     ? cgroup_write(directory->path, "cgroup.freeze", "0")
			     : cgroup_write(directory->path, "freezer.state", "THAWED");

	return result < 0 ? fail(err, result, "thaw cgroup %s", directory->path) : 0;
}

static bool is_frozen(const struct cgroup_directory *directory)
{
	char state[16];

	if (cgroup_is_v2(directory))
		return cgroup_read_number(directory->path, "cgroup.freeze").value == 1;
	return cgroup_read(directory->path, "freezer.state", state, sizeof(state)) == 0 &&
	       !text_is(state, "THAWED");
}

static int freeze(const struct cgroup_directory *directory, struct error *err)
{
	int64_t deadline = clock_now_ms() + FREEZE_TIMEOUT_MS;

	if (!directory)
		return fail_saying(err, -ENOTSUP, "freeze the container: it has no freezer cgroup");
	int result = cgroup_is_v2(directory) ? cgroup_write(directory->path, "cgroup.freeze", "1")
					     : freeze_v1(directory->path, deadline);
	if (result == 0 && cgroup_is_v2(directory))
		result = cgroup_await_event(directory->path, "frozen", 1, deadline);
	if (result == 0)
		return 0;
	thaw(directory, err);
	return fail(err, result, "freeze cgroup %s", directory->path);
}

const struct cgroup_directory *cgroup_tracers_freezer(const struct cgroup *cgroup)
{
	return cgroup_find_v2(cgroup) ?: cgroup_find(cgroup, "freezer");
}

int cgroup_freeze(const struct cgroup *cgroup, bool frozen, struct error *err)
{
	const struct cgroup_directory *usual = cgroup_find(cgroup, "freezer");
	const struct cgroup_directory *other = cgroup_tracers_freezer(cgroup);
	int result = frozen ? freeze(usual, err) : usual ? thaw(usual, err) : 0;

	return result == 0 && other != usual && is_frozen(other) ? thaw(other, err) : result;
}

int cgroup_freeze_for_tracer(const struct cgroup *cgroup, struct error *err)
{
	const struct cgroup_directory *usual = cgroup_find(cgroup, "freezer");
	const struct cgroup_directory *wanted = cgroup_tracers_freezer(cgroup);

	/* In this order, a process goes from one freezer to the other without running. */
	if (wanted != usual && is_frozen(usual)) {
		int result = cgroup_write(wanted->path, "cgroup.freeze", "1");
		if (result < 0)
			return fail(err, result, "freeze cgroup %s", wanted->path);
		if (thaw(usual, err) < 0)
			return err->code;
	}
	return freeze(wanted, err);
}

bool cgroup_is_frozen(const struct cgroup *cgroup)
{
	const struct cgroup_directory *usual = cgroup_find(cgroup, "freezer");
	const struct cgroup_directory *other = cgroup_tracers_freezer(cgroup);

	return usual && (is_frozen(usual) || (other != usual && is_frozen(other)));
}
