/* Stops all the processes of a cgroup, and lets them go on. */
#include "base/clock.h"
#include "base/text.h"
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

static int freeze_v2(const char *path, int64_t deadline)
{
	int result = cgroup_write(path, "cgroup.freeze", "1");

	return result < 0 ? result : cgroup_await_event(path, "frozen", 1, deadline);
}

static int thaw(const struct cgroup_directory *directory)
{
	return cgroup_is_v2(directory) ? cgroup_write(directory->path, "cgroup.freeze", "0")
				       : cgroup_write(directory->path, "freezer.state", "THAWED");
}

int cgroup_freeze(const struct cgroup *cgroup, bool frozen, struct error *err)
{
	const struct cgroup_directory *directory = cgroup_find(cgroup, "freezer");
	int64_t deadline = clock_now_ms() + FREEZE_TIMEOUT_MS;
	int result;

	if (!directory && !frozen)
		return 0;
	if (!directory)
		return fail_saying(err, -ENOTSUP, "freeze the container: it has no freezer cgroup");
	if (!frozen) {
		result = thaw(directory);
		return result < 0 ? fail(err, result, "thaw cgroup %s", directory->path) : 0;
	}
	result = (cgroup_is_v2(directory) ? freeze_v2 : freeze_v1)(directory->path, deadline);
	if (result == 0)
		return 0;
	thaw(directory);
	return fail(err, result, "freeze cgroup %s", directory->path);
}

bool cgroup_is_frozen(const struct cgroup *cgroup)
{
	const struct cgroup_directory *directory = cgroup_find(cgroup, "freezer");
	char state[16];

	if (!directory)
		return false;
	if (cgroup_is_v2(directory))
		return cgroup_read_number(directory->path, "cgroup.freeze").value == 1;
	return cgroup_read(directory->path, "freezer.state", state, sizeof(state)) == 0 &&
	       !text_is(state, "THAWED");
}
