/* Supplies a restore with the mounts that come from the host. */
#include <sys/mount.h>

#include "base/file.h"
#include "base/path.h"
#include "runtime/checkpoint/supply.h"
#include "runtime/linux/foreign.h"
#include "runtime/linux/mount/rootfs.h"

/* The latest of the mounts before `step` that holds its destination, or NULL for the root. */
static const struct mount_step *step_above(const struct filesystem_plan *filesystem,
					   const struct mount_step *step)
{
	const struct mount_step *above = NULL;

	for_each(earlier, filesystem->mounts)
		if (earlier < step && earlier->kind != MOUNT_REMOUNT &&
		    path_is_within(step->destination, earlier->destination))
			above = earlier;
	return above;
}

/*
 * An engine may restore onto a new copy of the image, and a volume may have been tidied. `holder`
 * is what `tree` is the source of. CRIU reports a point that could not be made.
 */
static void make_mount_points(const struct filesystem_plan *filesystem,
			      const struct mount_step *holder, int tree)
{
	for_each(step, filesystem->mounts) {
		struct stat source;
		if ((holder && !path_is_within(step->destination, holder->destination)) ||
		    step_above(filesystem, step) != holder)
			continue;
		const char *path = step->destination + (holder ? strlen(holder->destination) : 0);
		bool is_file = step->kind == MOUNT_BIND && stat(step->source, &source) == 0 &&
			       !S_ISDIR(source.st_mode);
		auto_close int made =
			*path ? make_in_root(tree, path, is_file ? S_IFREG : S_IFDIR) : -1;
	}
}

/*
 * CRIU 4.1 sets no flag of the root, and none sets those of a mount that it takes for a part of
 * another with the same flags. An image of the first release has only the config to go by.
 */
static int set_flags(int tree, optional_u32 dumped, struct mount_attributes planned,
		     const char *destination, struct error *err)
{
	const struct mount_attributes exact = {dumped.value, MOUNT_ATTR__ATIME};
	int result = mount_set_attributes(tree, dumped.set ? exact : planned, false);

	return result < 0 ? fail(err, result, "give %s its flags", destination) : 0;
}

/* A source that is gone may come back, as a disk does that is mounted again. */
static int fail_without_source(struct error *err, const char *source, const char *destination)
{
	if (err->code == -ENOENT)
		err->code = RESTORE_DOUBTFUL;
	return fail_within(err, "mount %s on %s", source, destination);
}

static int supply_mask(struct restoring *restoring, const char **source, struct error *err)
{
	if (!restoring->mask) {
		const struct file_system empty = {"tmpfs", "tmpfs", .readonly = true,
						  .attributes = MOUNT_ATTR_RDONLY,
						  .label = restoring->plan->filesystem.label};
		int tree = mount_new(&empty, err);
		if (tree < 0)
			return tree;
		restoring->mask =
			stage_add(restoring->arena, &restoring->request->call.stage, tree);
	}
	*source = restoring->mask;
	return 0;
}

/* With the very flags of the mount that it stands for, as a user namespace cannot change them. */
static int supply_nothing(struct restoring *restoring, const struct outside_mount *mount,
			  bool is_folder, const char **source, struct error *err)
{
	const struct file_system empty = {"tmpfs", "tmpfs", .readonly = true,
					  .label = restoring->plan->filesystem.label};
	const struct mount_step null = {.source = "/dev/null"};
	const struct mount_attributes flags = {mount->attributes.value,
					       MOUNT_ATTR__ATIME | MOUNT_ATTR_RDONLY |
						       MOUNT_ATTR_NOSUID | MOUNT_ATTR_NOEXEC};
	int tree = is_folder ? mount_new(&empty, err)
			     : mount_open_for_child(&(struct filesystem_plan){}, &null, 0, err);

	if (tree < 0)
		return tree;
	*source = stage_add(restoring->arena, &restoring->request->call.stage, tree);
	return set_flags(tree, (optional_u32){}, flags, mount->destination, err);
}

static int supply_skeleton(struct restoring *restoring, const struct outside_mount *mount,
			   const char **source, struct error *err)
{
	int tree = skeleton_make(restoring, mount, err);

	if (tree < 0)
		return tree;
	*source = stage_add(restoring->arena, &restoring->request->call.stage, tree);
	return set_flags(tree, mount->attributes, (struct mount_attributes){MOUNT_ATTR_RDONLY},
			 mount->destination, err);
}

/* Leaves `source` as it is if the config has no such mount. */
static int supply_foreign(struct restoring *restoring, const struct outside_mount *mount,
			  const char **source, struct error *err)
{
	for_each(step, restoring->plan->filesystem.mounts) {
		enum oci_namespace_type type = foreign_namespace_of(step->type);
		if (type == NAMESPACE_TYPES || !text_is(step->type, mount->detail) ||
		    !text_is(step->destination, mount->destination))
			continue;
		int tree = foreign_mount(restoring->restore->surroundings->namespaces[type], step,
					 err);
		if (tree < 0)
			return tree;
		*source = stage_add(restoring->arena, &restoring->request->call.stage, tree);
		break;
	}
	return 0;
}

static int supply_bind(struct restoring *restoring, const struct outside_mount *mount,
		       const char **source, struct error *err)
{
	const struct plan *plan = restoring->plan;
	const struct mount_step *found = NULL;

	for_each(step, plan->filesystem.mounts)
		if (step->kind == MOUNT_BIND && text_is(step->destination, mount->destination))
			found = step;
	if (!found)
		return refuse(err, "the checkpoint has a bind mount on %s, and the config has none",
			      mount->destination);
	if (*mount->detail && !text_is(path_clean(restoring->arena, mount->detail), mount->detail))
		return refuse(err, "the checkpoint's mount beneath %s leads out of it",
			      mount->destination);

	int index = (int)(mount - restoring->manifest->mounts.items);
	auto_close int held = held_files_lost_source(restoring->restore, index);
	struct stat status;
	/* The kernel mounts nothing that has been deleted. */
	if (held >= 0 && fstat(held, &status) == 0 && status.st_nlink == 0) {
		warning("the source of %s%s has been deleted, so nothing can be read there",
			mount->destination, mount->detail);
		return supply_nothing(restoring, mount, S_ISDIR(status.st_mode), source, err);
	}

	/* Each mount beneath a recursive one is listed by itself. */
	struct mount_step step = *found;
	const char *path = arena_printf(restoring->arena, "%s%s", found->source, mount->detail);
	step.source = held >= 0 ? arena_printf(restoring->arena, "/proc/self/fd/%d", held) : path;
	step.recursive = false;
	step.idmapped = found->idmapped && (!*mount->detail || found->idmapped_recursively);
	if (step.idmapped && step.uid_mappings->count == 0) {
		step.uid_mappings = &plan->config->os.uid_mappings;
		step.gid_mappings = &plan->config->os.gid_mappings;
	}
	struct filesystem_plan filesystem = plan->filesystem;
	/* The keeper's is reached by a link, but not one that anybody can have swapped in. */
	if (held >= 0)
		filesystem.hardened = false;
	int tree = mount_open_for_child(&filesystem, &step, 0, err);
	if (tree < 0)
		return fail_without_source(err, path, mount->destination);
	*source = stage_add(restoring->arena, &restoring->request->call.stage, tree);
	restoring->trees.items[index] = tree;

	struct mount_attributes planned = found->recursive_attributes;
	if (!*mount->detail) {
		make_mount_points(&plan->filesystem, found, tree);
		planned.set |= found->attributes.set;
		planned.clear |= found->attributes.clear;
	}
	return set_flags(tree, mount->attributes, planned, mount->destination, err);
}

static int supply_mount(struct restoring *restoring, const struct outside_mount *mount,
			const char **source, struct error *err)
{
	switch (mount->kind) {
	case OUTSIDE_BIND:
		return supply_bind(restoring, mount, source, err);
	case OUTSIDE_CGROUP:
		for_each(directory, restoring->restore->cgroup->directories)
			if (text_is(directory->controllers, mount->detail))
				*source = directory->path;
		if (!*source)
			return refuse(
				err,
				"the checkpoint has a cgroup on %s, and this host has none like it",
				mount->destination);
		break;
	case OUTSIDE_MASK:
		return supply_mask(restoring, source, err);
	case OUTSIDE_SKELETON:
		return supply_skeleton(restoring, mount, source, err);
	case OUTSIDE_FOREIGN:
		if (supply_foreign(restoring, mount, source, err) < 0)
			return err->code;
		break;
	case OUTSIDE_DEVICE:
		*source = mounts_plan_device(restoring->plan, mount->destination)
				  ? mount->destination
				  : NULL;
		break;
	case OUTSIDE_PTS:
		*source = restoring->pts;
		break;
	case OUTSIDE_CONSOLE:
		*source = restoring->pts ? arena_printf(restoring->arena, "%s/%s", restoring->pts,
							path_last(mount->detail))
					 : NULL;
		break;
	}
	return *source ? 0
		       : refuse(err, "the checkpoint has %s, and the config does not",
				mount->destination);
}

static int supply_root(struct restoring *restoring, struct error *err)
{
	struct filesystem_plan filesystem = restoring->plan->filesystem;
	const struct mount_attributes planned = {filesystem.readonly ? MOUNT_ATTR_RDONLY : 0};

	filesystem.hardened = false;
	int tree = mount_open_for_child(&filesystem,
					&(struct mount_step){.source = filesystem.root}, 0, err);
	if (tree < 0)
		return fail_without_source(err, filesystem.root, "/");
	restoring->root = tree;
	restoring->request->options.root =
		(char *)stage_add(restoring->arena, &restoring->request->call.stage, tree);
	make_mount_points(&filesystem, NULL, tree);
	/* CRIU needs it, or else a root in which it can make a folder. */
	auto_close int tmp = filesystem.readonly ? make_in_root(tree, "/tmp", S_IFDIR) : -1;
	return set_flags(tree, restoring->manifest->root_attributes, planned, "/", err);
}

int mounts_supply(struct restoring *restoring, struct error *err)
{
	struct request *request = restoring->request;
	int pts = restoring->restore->surroundings->pts;

	if (supply_root(restoring, err) < 0)
		return err->code;
	if (pts >= 0)
		restoring->pts = stage_add(restoring->arena, &request->call.stage,
					   fcntl(pts, F_DUPFD_CLOEXEC, 3));
	for (size_t i = 0; i < restoring->manifest->mounts.count; i++) {
		const char *source = NULL;
		*array_push(restoring->arena, &restoring->trees) = -1;
		if (supply_mount(restoring, &restoring->manifest->mounts.items[i], &source, err) <
		    0)
			return err->code;
		request_add_pair(request, &request->outside_mounts,
				 arena_printf(restoring->arena, OUTSIDE_MOUNT_KEY, i), source);
	}
	return 0;
}
