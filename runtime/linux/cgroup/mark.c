/*
 * Whose a cgroup is. A stopped container keeps its path, and another may be given the same one:
 * the mark, an extended attribute, keeps `kill` and `delete` of the first away from the second.
 */
#include <limits.h>
#include <sys/xattr.h>

#include "runtime/linux/cgroup/files.h"

/* No container can change a trusted attribute, but only the host's root can set one. */
static const char *attribute(const struct cgroup *cgroup)
{
	return cgroup->rootless ? "user.runcage" : "trusted.runcage";
}

const struct cgroup_directory *cgroup_main_directory(const struct cgroup *cgroup)
{
	const struct cgroup_directory *best = cgroup_tracers_freezer(cgroup);

	return best || cgroup->directories.count == 0 ? best : cgroup->directories.items;
}

/* Without a mark the cgroup still works, as it does under any other runtime. */
void cgroup_set_mark(const struct cgroup *cgroup)
{
	const struct cgroup_directory *directory = cgroup_main_directory(cgroup);

	if (cgroup->mark && directory)
		setxattr(directory->path, attribute(cgroup), cgroup->mark, strlen(cgroup->mark), 0);
}

bool cgroup_is_ours(const struct cgroup *cgroup)
{
	const struct cgroup_directory *directory = cgroup_main_directory(cgroup);
	char mark[PATH_MAX] = "";

	if (!cgroup->mark || !directory)
		return true;
	return getxattr(directory->path, attribute(cgroup), mark, sizeof(mark) - 1) < 0 ||
	       text_is(mark, cgroup->mark);
}
