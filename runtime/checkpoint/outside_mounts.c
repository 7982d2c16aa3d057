#include "runtime/checkpoint/outside_mounts.h"

#include <sys/mount.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "runtime/checkpoint/mount_table.h"
#include "runtime/linux/mount/bind.h"
#include "runtime/linux/mount/calls.h"

/* Where each of the plan's mounts landed. A link in the image can make that another place. */
struct survey {
	struct arena *arena;
	const struct mounted_container *container;
	bool terminal;
	int root;
};

/* A path of the config, as the container's mount table has it. */
static const char *as_mounted(const struct survey *survey, const char *path)
{
	auto_close int fd = open_in_root(survey->root, path, O_PATH);
	char target[4096];
	ssize_t size = fd < 0 ? -1
			      : readlink(arena_printf(survey->arena, "/proc/self/fd/%d", fd),
					 target, sizeof(target));

	return size > 0 ? arena_copy(survey->arena, target, size) : path;
}

struct landing {
	const char *planned;
	const char *point;
	const struct mount_step *step;
};
typedef ARRAY(struct landing) landing_list;

/* The masks come last, as they cover whatever else is there. They have no step. */
static landing_list find_landings(const struct survey *survey)
{
	const struct plan *plan = survey->container->plan;
	landing_list landings = {};

	for_each(step, plan->filesystem.mounts)
		if (step->kind != MOUNT_REMOUNT)
			*array_push(survey->arena, &landings) = (struct landing){
				step->destination, as_mounted(survey, step->destination), step};
	for_each(path, plan->config->os.masked_paths)
		*array_push(survey->arena, &landings) =
			(struct landing){*path, as_mounted(survey, *path), NULL};
	return landings;
}

static const struct landing *landing_above(const landing_list *landings, const char *point)
{
	const struct landing *found = NULL;

	for_each(landing, *landings)
		if (path_is_within(point, landing->point))
			found = landing;
	return found;
}

static bool is_on_device(const char *path, dev_t device)
{
	struct stat status;

	return stat(path, &status) == 0 && status.st_dev == device;
}

static const char *controllers_of(const struct cgroup *cgroup, const struct mount_entry *entry)
{
	for_each(directory, cgroup->directories)
		if (is_on_device(directory->mount, entry->device))
			return directory->controllers;
	return NULL;
}

/* Whether a mount inside a bind mount came along from the host, or was made in the container. */
static bool came_along(const struct survey *survey, const struct mount_entry *entry,
		       const char *source)
{
	auto_close int inside = open_in_root(survey->root, entry->point, O_PATH);
	struct stat ours, theirs;

	return inside >= 0 && fstat(inside, &ours) == 0 && stat(source, &theirs) == 0 &&
	       ours.st_dev == theirs.st_dev && ours.st_ino == theirs.st_ino;
}

static bool is_planned_device(const struct plan *plan, const char *path)
{
	for_each(device, plan->filesystem.devices)
		if (text_is(device->path, path))
			return true;
	return false;
}

/* The destination is NULL for a mount that CRIU saves itself. */
static struct outside_mount classify(const struct survey *survey, const struct landing *above,
				     const struct mount_entry *entry)
{
	const char *point = entry->point, *beneath = above ? point + strlen(above->point) : point;
	const struct mount_step *step = above ? above->step : NULL;
	const char *controllers = NULL;

	if (above && !step && !*beneath && text_is(entry->root, "/") &&
	    text_is(entry->type, "tmpfs"))
		return (struct outside_mount){OUTSIDE_MASK, point, ""};
	if (above && !step && !*beneath && is_on_device("/dev/null", entry->device))
		return (struct outside_mount){OUTSIDE_DEVICE, "/dev/null", ""};
	if (survey->terminal && text_is(entry->type, "devpts") && text_is(point, "/dev/console"))
		return (struct outside_mount){OUTSIDE_CONSOLE, point, path_last(entry->root)};
	if (step && step->kind == MOUNT_BIND &&
	    (!*beneath ||
	     came_along(survey, entry, arena_printf(survey->arena, "%s%s", step->source, beneath))))
		return (struct outside_mount){OUTSIDE_BIND, above->planned, beneath};
	if (survey->terminal && text_is(entry->type, "devpts") && text_is(point, "/dev/pts"))
		return (struct outside_mount){OUTSIDE_PTS, point, entry->file_system_options};
	if (step && step->kind == MOUNT_CGROUP &&
	    (controllers = controllers_of(survey->container->cgroup, entry)))
		return (struct outside_mount){OUTSIDE_CGROUP, point, controllers};
	/* In a user namespace, a device is a bind mount of the host's. */
	if (is_planned_device(survey->container->plan, point))
		return (struct outside_mount){OUTSIDE_DEVICE, point, ""};
	return (struct outside_mount){};
}

static const char *key_of(struct arena *arena, size_t index)
{
	return arena_printf(arena, "outside%zu", index);
}

int mounts_leave_out(const struct mounted_container *container, pid_t init, struct request *request,
		     struct manifest *manifest, struct error *err)
{
	struct arena *arena = request->call.arena;
	auto_close int root = open_at(AT_FDCWD, arena_printf(arena, "/proc/%d/root", init), O_PATH);
	const struct survey survey = {arena, container, manifest->terminal, root};
	string_list seen = {};
	mount_table table = {};

	if (root < 0)
		return fail(err, root, "open the container's root");
	int result = mount_table_read(arena, init, &table, err);
	if (result < 0)
		return result;
	const landing_list landings = find_landings(&survey);
	for_each(entry, table) {
		struct outside_mount mount =
			classify(&survey, landing_above(&landings, entry->point), entry);
		if (!mount.destination || string_list_has(&seen, entry->point))
			continue;
		*array_push(arena, &seen) = entry->point;
		request_add_pair(request, &request->outside_mounts, entry->point,
				 key_of(arena, manifest->mounts.count));
		*array_push(arena, &manifest->mounts) = mount;
	}
	return 0;
}

struct supply {
	struct arena *arena;
	const struct mounted_container *container;
	struct stage *stage;
	const char *pts;
	const char *mask;
};

static int supply_bind(struct supply *supply, const struct outside_mount *mount,
		       const char **source, struct error *err)
{
	const struct plan *plan = supply->container->plan;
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

	/* Each mount beneath a recursive one is listed by itself. */
	struct mount_step step = *found;
	step.source = arena_printf(supply->arena, "%s%s", found->source, mount->detail);
	step.recursive = false;
	step.idmapped = found->idmapped && (!*mount->detail || found->idmapped_recursively);
	if (step.idmapped && step.uid_mappings->count == 0) {
		step.uid_mappings = &plan->config->os.uid_mappings;
		step.gid_mappings = &plan->config->os.gid_mappings;
	}
	int tree = mount_open_for_child(&plan->filesystem, &step, 0, err);
	if (tree < 0)
		return fail_within(err, "mount %s on %s", step.source, mount->destination);
	*source = stage_add(supply->arena, supply->stage, tree);
	return 0;
}

static int supply_cgroup(struct supply *supply, const struct outside_mount *mount,
			 const char **source, struct error *err)
{
	for_each(directory, supply->container->cgroup->directories)
		if (text_is(directory->controllers, mount->detail))
			*source = directory->path;
	if (!*source)
		return refuse(err,
			      "the checkpoint has a cgroup on %s, and this host has none like it",
			      mount->destination);
	return 0;
}

static int supply_mask(struct supply *supply, const char **source, struct error *err)
{
	if (!supply->mask) {
		const struct file_system empty = {
			"tmpfs", "tmpfs", .readonly = true, .attributes = MOUNT_ATTR_RDONLY,
			.label = supply->container->plan->filesystem.label};
		int tree = mount_new(&empty, err);
		if (tree < 0)
			return tree;
		supply->mask = stage_add(supply->arena, supply->stage, tree);
	}
	*source = supply->mask;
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
		*source = is_planned_device(supply->container->plan, mount->destination)
				  ? mount->destination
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

/* An engine may restore onto a new copy of the image. CRIU reports one that could not be made. */
static void make_mount_points(const struct filesystem_plan *filesystem, int root)
{
	for_each(step, filesystem->mounts) {
		bool is_on_root = true;
		struct stat source;
		for_each(earlier, filesystem->mounts)
			is_on_root &= earlier >= step ||
				      !path_is_within(step->destination, earlier->destination);
		bool is_file = step->kind == MOUNT_BIND && stat(step->source, &source) == 0 &&
			       !S_ISDIR(source.st_mode);
		auto_close int made = is_on_root ? make_in_root(root, step->destination,
								is_file ? S_IFREG : S_IFDIR)
						 : -1;
	}
}

int mounts_supply(const struct mounted_container *container, const struct manifest *manifest,
		  int pts, struct request *request, struct stage *stage, struct error *err)
{
	struct supply supply = {request->call.arena, container, stage};
	struct filesystem_plan filesystem = container->plan->filesystem;

	filesystem.hardened = false;
	int tree = mount_open_for_child(&filesystem,
					&(struct mount_step){.source = filesystem.root}, 0, err);
	if (tree < 0)
		return fail_within(err, "mount the root file system %s", filesystem.root);
	make_mount_points(&filesystem, tree);
	request->options.root = (char *)stage_add(supply.arena, stage, tree);
	if (pts >= 0)
		supply.pts = stage_add(supply.arena, stage, fcntl(pts, F_DUPFD_CLOEXEC, 3));
	for (size_t i = 0; i < manifest->mounts.count; i++) {
		const char *source = NULL;
		int result = supply_mount(&supply, &manifest->mounts.items[i], &source, err);
		if (result < 0)
			return result;
		request_add_pair(request, &request->outside_mounts, key_of(supply.arena, i),
				 source);
	}
	return 0;
}
