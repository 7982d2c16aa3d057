/* The restore's side of outside_mounts.h. */
#include <sys/mount.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/path.h"
#include "runtime/checkpoint/criu_log.h"
#include "runtime/checkpoint/held_files.h"
#include "runtime/checkpoint/outside_mounts.h"
#include "runtime/linux/mount/calls.h"
#include "runtime/linux/mount/rootfs.h"

struct supply {
	struct arena *arena;
	const struct plan *plan;
	const struct cgroup *cgroup;
	struct stage *stage;
	const struct restore *restore;
	const char *pts;
	const char *mask;
	/* What the last bind mount was staged as. */
	int tree;
};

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

static int supply_mask(struct supply *supply, const char **source, struct error *err)
{
	if (!supply->mask) {
		const struct file_system empty = {"tmpfs", "tmpfs", .readonly = true,
						  .attributes = MOUNT_ATTR_RDONLY,
						  .label = supply->plan->filesystem.label};
		int tree = mount_new(&empty, err);
		if (tree < 0)
			return tree;
		supply->mask = stage_add(supply->arena, supply->stage, tree);
	}
	*source = supply->mask;
	return 0;
}

/* The kernel mounts nothing that has been deleted. */
static int supply_nothing(struct supply *supply, const struct outside_mount *mount, mode_t mode,
			  const char **source, struct error *err)
{
	warning("the source of %s%s has been deleted, so nothing can be read there",
		mount->destination, mount->detail);
	*source = "/dev/null";
	return S_ISDIR(mode) ? supply_mask(supply, source, err) : 0;
}

/* `held` stands in for the step's source, unless it is negative. */
static int open_source(const struct supply *supply, struct mount_step step, int held,
		       struct error *err)
{
	struct filesystem_plan filesystem = supply->plan->filesystem;

	if (held >= 0) {
		step.source = arena_printf(supply->arena, "/proc/self/fd/%d", held);
		/* That is a link, but not one that anybody can have swapped in. */
		filesystem.hardened = false;
	}
	return mount_open_for_child(&filesystem, &step, 0, err);
}

static int supply_bind(struct supply *supply, const struct outside_mount *mount,
		       const char **source, struct error *err)
{
	const struct plan *plan = supply->plan;
	const struct mount_step *found = NULL;

	for_each(step, plan->filesystem.mounts)
		if (step->kind == MOUNT_BIND && text_is(step->destination, mount->destination))
			found = step;
	if (!found)
		return refuse(err, "the checkpoint has a bind mount on %s, and the config has none",
			      mount->destination);
	if (*mount->detail && !text_is(path_clean(supply->arena, mount->detail), mount->detail))
		return refuse(err, "the checkpoint's mount beneath %s leads out of it",
			      mount->destination);

	auto_close int held = held_files_lost_source(
		supply->restore, (int)(mount - supply->restore->manifest->mounts.items));
	struct stat status;
	if (held >= 0 && fstat(held, &status) == 0 && status.st_nlink == 0)
		return supply_nothing(supply, mount, status.st_mode, source, err);

	/* Each mount beneath a recursive one is listed by itself. */
	struct mount_step step = *found;
	step.source = arena_printf(supply->arena, "%s%s", found->source, mount->detail);
	step.recursive = false;
	step.idmapped = found->idmapped && (!*mount->detail || found->idmapped_recursively);
	if (step.idmapped && step.uid_mappings->count == 0) {
		step.uid_mappings = &plan->config->os.uid_mappings;
		step.gid_mappings = &plan->config->os.gid_mappings;
	}
	int tree = open_source(supply, step, held, err);
	if (tree < 0)
		return fail_without_source(err, step.source, mount->destination);
	*source = stage_add(supply->arena, supply->stage, tree);
	supply->tree = tree;

	struct mount_attributes planned = found->recursive_attributes;
	if (!*mount->detail) {
		make_mount_points(&plan->filesystem, found, tree);
		planned.set |= found->attributes.set;
		planned.clear |= found->attributes.clear;
	}
	return set_flags(tree, mount->attributes, planned, mount->destination, err);
}

static int supply_cgroup(struct supply *supply, const struct outside_mount *mount,
			 const char **source, struct error *err)
{
	for_each(directory, supply->cgroup->directories)
		if (text_is(directory->controllers, mount->detail))
			*source = directory->path;
	if (!*source)
		return refuse(err,
			      "the checkpoint has a cgroup on %s, and this host has none like it",
			      mount->destination);
	return 0;
}

static int supply_mount(struct supply *supply, const struct outside_mount *mount,
			const char **source, struct error *err)
{
	switch (mount->kind) {
	case OUTSIDE_BIND:
		return supply_bind(supply, mount, source, err);
	case OUTSIDE_CGROUP:
		return supply_cgroup(supply, mount, source, err);
	case OUTSIDE_MASK:
		return supply_mask(supply, source, err);
	case OUTSIDE_DEVICE:
		*source = mounts_plan_device(supply->plan, mount->destination) ? mount->destination
									       : NULL;
		break;
	case OUTSIDE_PTS:
		*source = supply->pts;
		break;
	case OUTSIDE_CONSOLE:
		*source = supply->pts ? arena_printf(supply->arena, "%s/%s", supply->pts,
						     path_last(mount->detail))
				      : NULL;
		break;
	}
	return *source ? 0
		       : refuse(err, "the checkpoint has %s, and the config does not",
				mount->destination);
}

static int supply_root(struct supply *supply, struct request *request, struct error *err)
{
	struct filesystem_plan filesystem = supply->plan->filesystem;
	const struct mount_attributes planned = {filesystem.readonly ? MOUNT_ATTR_RDONLY : 0};

	filesystem.hardened = false;
	int tree = mount_open_for_child(&filesystem,
					&(struct mount_step){.source = filesystem.root}, 0, err);
	if (tree < 0)
		return fail_without_source(err, filesystem.root, "/");
	request->options.root = (char *)stage_add(supply->arena, supply->stage, tree);
	make_mount_points(&filesystem, NULL, tree);
	/* CRIU needs it, or else a root in which it can make a folder. */
	auto_close int tmp = filesystem.readonly ? make_in_root(tree, "/tmp", S_IFDIR) : -1;
	return set_flags(tree, supply->restore->manifest->root_attributes, planned, "/", err)
		       ?: tree;
}

int mounts_supply(const struct restore *restore, struct request *request,
		  struct supplied_mounts *supplied, struct error *err)
{
	const struct manifest *manifest = restore->manifest;
	struct supply supply = {restore->arena, restore->plan, restore->cgroup,
				&request->call.stage, restore};
	int pts = restore->surroundings->pts;

	supplied->root = supply_root(&supply, request, err);
	if (supplied->root < 0)
		return supplied->root;
	if (pts >= 0)
		supply.pts = stage_add(supply.arena, supply.stage, fcntl(pts, F_DUPFD_CLOEXEC, 3));
	for (size_t i = 0; i < manifest->mounts.count; i++) {
		const char *source = NULL;
		supply.tree = -1;
		if (supply_mount(&supply, &manifest->mounts.items[i], &source, err) < 0)
			return err->code;
		request_add_pair(request, &request->outside_mounts, mounts_key(supply.arena, i),
				 source);
		*array_push(supply.arena, &supplied->trees) = supply.tree;
	}
	return 0;
}
