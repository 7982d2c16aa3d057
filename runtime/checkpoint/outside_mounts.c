/* Takes out of a dump the mounts that come from the host. */
#include "base/file.h"
#include "base/path.h"
#include "runtime/checkpoint/entered_namespaces.h"

/* A path of the config, as the container's mount table has it. */
static const char *as_mounted(const struct subject *subject, const char *path)
{
	auto_close int fd = open_in_root(subject->root, path, O_PATH);
	const char *link = arena_printf(subject->arena, "/proc/self/fd/%d", fd);
	const char *target = fd < 0 ? NULL : path_read_link(subject->arena, AT_FDCWD, link);
	struct stat status;

	/* The link of a deleted file ends in a remark. */
	if (!target || fstat(fd, &status) < 0 || status.st_nlink == 0)
		return path;
	return target;
}

/* Where each of the plan's mounts landed. A link in the image can make that another place. */
struct landing {
	const char *planned;
	const char *point;
	const struct mount_step *step;
};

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
static bool came_along(const struct subject *subject, const struct mount_entry *entry,
		       const char *source)
{
	auto_close int inside = open_in_root(subject->root, entry->point, O_PATH);

	return is_open_on(inside, source);
}

/* The destination is NULL for a mount that CRIU saves itself. */
static struct outside_mount classify(const struct subject *subject, const struct landing *above,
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
	if (subject->manifest->terminal && text_is(entry->type, "devpts") &&
	    text_is(point, "/dev/console"))
		return (struct outside_mount){OUTSIDE_CONSOLE, point, path_last(entry->root)};
	if (step && step->kind == MOUNT_BIND &&
	    (!*beneath || came_along(subject, entry,
				     arena_printf(subject->arena, "%s%s", step->source, beneath))))
		return (struct outside_mount){OUTSIDE_BIND, above->planned, beneath};
	if (subject->manifest->terminal && text_is(entry->type, "devpts") &&
	    text_is(point, "/dev/pts"))
		return (struct outside_mount){OUTSIDE_PTS, point, entry->file_system_options};
	if (step && step->kind == MOUNT_CGROUP &&
	    (controllers = controllers_of(subject->dump->cgroup, entry)))
		return (struct outside_mount){OUTSIDE_CGROUP, point, controllers};
	if (step && step->kind == MOUNT_FILE_SYSTEM && !*beneath &&
	    text_is(step->type, entry->type) && entered_namespaces_show(subject, step->type))
		return (struct outside_mount){OUTSIDE_FOREIGN, above->planned, step->type};
	/* In a user namespace, a device is a bind mount of the host's. */
	if (mounts_plan_device(subject->dump->plan, point))
		return (struct outside_mount){OUTSIDE_DEVICE, point, ""};
	return (struct outside_mount){};
}

/* A resume and a fork mount whatever the source's path leads to by then. */
static int secure_source(struct subject *subject, const struct landing *above,
			 const struct subject_mount *mount, struct error *err)
{
	const struct mount_entry *entry = &mount->entry;
	const char *source = arena_printf(subject->arena, "%s%s", above->step->source,
					  entry->point + strlen(above->point));
	auto_close int top = open_in_root(subject->root, entry->point, O_PATH);
	struct statx status;
	bool is_on_top = statx(top, "", AT_EMPTY_PATH, STATX_MNT_ID, &status) == 0 &&
			 status.stx_mnt_id == entry->id;

	if (strstr(entry->root, "//deleted") ||
	    (subject->dump->options->lossless && is_on_top && !came_along(subject, entry, source)))
		return refuse(err, "%s has been replaced or removed since it was mounted on %s",
			      source, entry->point);
	return is_on_top ? held_files_take_source(subject, mount->outside, source, err) : 0;
}

static int leave_out(struct subject *subject, struct outside_mount outside,
		     const struct mount_entry *entry)
{
	struct manifest *manifest = subject->manifest;

	/* CRIU knows a mount by its place, and so takes one source for all that are stacked. */
	for_each(earlier, subject->mounts)
		if (earlier->outside >= 0 && text_is(earlier->entry.point, entry->point))
			return earlier->outside;
	if (outside.kind == OUTSIDE_BIND)
		set_optional(outside.attributes, entry->attributes);
	request_add_pair(subject->request, &subject->request->outside_mounts, entry->point,
			 arena_printf(subject->arena, OUTSIDE_MOUNT_KEY, manifest->mounts.count));
	*array_push(subject->arena, &manifest->mounts) = outside;
	return (int)manifest->mounts.count - 1;
}

int mounts_leave_out(struct subject *subject, struct error *err)
{
	const struct plan *plan = subject->dump->plan;
	ARRAY(struct landing) landings = {};
	mount_table table = {};
	struct stat root;

	for_each(step, plan->filesystem.mounts)
		if (step->kind != MOUNT_REMOUNT)
			*array_push(subject->arena, &landings) = (struct landing){
				step->destination, as_mounted(subject, step->destination), step};
	/* The masks come last, as they cover whatever else is there. They have no step. */
	for_each(path, plan->config->os.masked_paths)
		*array_push(subject->arena, &landings) =
			(struct landing){*path, as_mounted(subject, *path), NULL};

	if (mount_table_read(subject->arena, subject->dump->init, &table, err) < 0)
		return err->code;
	if (fstat(subject->root, &root) < 0)
		return fail(err, -errno, "look at the container's root");
	for_each(entry, table) {
		const struct landing *above = NULL;
		for_each(landing, landings)
			if (path_is_within(entry->point, landing->point))
				above = landing;
		struct outside_mount outside = classify(subject, above, entry);
		struct subject_mount mount = {*entry, ORIGIN_KERNEL, -1};

		if (outside.destination || (entry->device != root.st_dev &&
					    skeleton_describe(subject, &table, entry, &outside))) {
			mount.outside = leave_out(subject, outside, entry);
			mount.origin = outside.kind == OUTSIDE_BIND ? ORIGIN_VOLUME : ORIGIN_KERNEL;
		} else if (text_is(entry->point, "/")) {
			mount.origin = ORIGIN_ROOT;
			set_optional(subject->manifest->root_attributes, entry->attributes);
		} else if (text_is(entry->type, "tmpfs") && entry->device != root.st_dev) {
			mount.origin = ORIGIN_TMPFS;
		}
		if (mount.origin == ORIGIN_VOLUME && above && above->step &&
		    secure_source(subject, above, &mount, err) < 0)
			return err->code;
		*array_push(subject->arena, &subject->mounts) = mount;
	}
	return 0;
}
