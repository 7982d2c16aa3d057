/* A mount of the type "cgroup": the container's view of its own cgroup. */
#include <sys/mount.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "runtime/linux/mount/steps.h"

static int clone_directory(const char *path)
{
	return or_errno(open_tree(AT_FDCWD, path, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC));
}

static int bind_hierarchy(struct arena *arena, int tree, const struct cgroup_directory *directory)
{
	const char *name = path_last(directory->mount);
	auto_close int hierarchy = clone_directory(directory->path);

	if (hierarchy < 0)
		return hierarchy;
	if (mkdirat(tree, name, 0755) < 0 ||
	    move_mount(hierarchy, "", tree, name, MOVE_MOUNT_F_EMPTY_PATH) < 0)
		return or_errno(-1);
	/* "cpu,cpuacct" is also found as "cpu" and as "cpuacct". */
	char *rest = strchr(name, ',') ? arena_string(arena, name) : NULL;
	for (const char *controller; (controller = strsep(&rest, ","));)
		if (symlinkat(name, tree, controller) < 0 && errno != EEXIST)
			return or_errno(-1);
	return 0;
}

static int mount_hierarchies(struct rootfs *rootfs, const struct mount_step *step, int target,
			     struct error *err)
{
	const string_list parameters = {(const char *[]){"mode=755"}, 1};
	const struct file_system holder = {"tmpfs", "tmpfs", parameters, rootfs->plan->label};
	auto_close int tree = mount_new(&holder, err);
	if (tree < 0)
		return tree;

	int result = mount_attach(tree, target);
	for_each(directory, rootfs->cgroup->directories)
		if (result == 0 && *directory->controllers)
			result = bind_hierarchy(rootfs->arena, tree, directory);
	/* A user namespace cannot change the access times of the host's mounts. */
	struct mount_attributes attributes = {step->attributes.set & ~(uint64_t)MOUNT_ATTR__ATIME};
	attributes.set |= step->recursive_attributes.set & ~(uint64_t)MOUNT_ATTR__ATIME;
	result = result ?: mount_set_attributes(tree, attributes, true);
	return result < 0 ? fail(err, result, "bind the container's cgroups") : 0;
}

static int mount_unified(struct rootfs *rootfs, const struct mount_step *step, int target,
			 struct error *err)
{
	const struct cgroup *cgroup = rootfs->cgroup;
	const struct file_system unified = {"cgroup2", step->source};
	struct mount_step bound = *step;
	auto_close int tree = -EPERM;

	/* Without a cgroup namespace a new mount would show, and could change, the host's. */
	if (rootfs->plan->has_cgroup_namespace)
		tree = mount_new(&unified, err);
	if (tree == -EPERM) {
		tree = clone_directory(cgroup->directories.count ? cgroup->directories.items->path
								 : "/sys/fs/cgroup");
		if (tree < 0)
			return fail(err, tree, "bind the container's cgroup");
		bound.attributes = (struct mount_attributes){step->attributes.set &
							     ~(uint64_t)MOUNT_ATTR__ATIME};
	}
	return tree < 0 ? tree : mount_finish(&bound, tree, target, err);
}

int cgroup_mount(struct rootfs *rootfs, const struct mount_step *step, struct error *err)
{
	auto_close int target = mount_open_target(rootfs, step, S_IFDIR, err);

	if (target < 0 || (!rootfs->in_cgroup_namespace &&
			   rootfs->services.enter_cgroup(rootfs->services.context, err) < 0))
		return err->code;
	return rootfs->cgroup->layout == CGROUP_UNIFIED
		       ? mount_unified(rootfs, step, target, err)
		       : mount_hierarchies(rootfs, step, target, err);
}
