/* Bind mounts. */
#include <linux/magic.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/path.h"
#include "runtime/linux/mount/steps.h"
#include "runtime/linux/namespaces.h"

static int clone_source(const struct mount_step *step, bool hardened, struct error *err)
{
	auto_close int source =
		open_resolving(AT_FDCWD, step->source, O_PATH, hardened ? RESOLVE_NO_SYMLINKS : 0);
	int tree = source < 0 ? source : mount_clone(source, step->recursive);

	return tree < 0 ? fail(err, tree, "open its source") : tree;
}

/* Its end may exist only in the container, so each of its beginnings is tried. */
static bool leads_into(const char *path, const char *folder)
{
	auto_arena struct arena arena = {};

	for (const char *end = path; *end;) {
		end = strchrnul(end + 1, '/');
		const char *resolved = path_resolve(&arena, arena_copy(&arena, path, end - path));
		if (!resolved || path_is_within(resolved, folder))
			return resolved != NULL;
	}
	return false;
}

static int clone_here(const void *step, struct error *err)
{
	return clone_source(step, false, err);
}

/* Making a user namespace takes a fork, and an engine gives all mounts the same mappings. */
static int namespace_for(const struct mount_step *step, pid_t init, struct last_id_map *last,
			 struct error *err)
{
	if (last->step && id_maps_are_equal(last->step->uid_mappings, step->uid_mappings) &&
	    id_maps_are_equal(last->step->gid_mappings, step->gid_mappings))
		return last->user_namespace;
	last_id_map_forget(last);
	int opened = step->uid_mappings->count
			     ? id_maps_make_namespace(step->uid_mappings, step->gid_mappings, err)
			     : namespace_open(init, NAMESPACE_USER, err);
	if (opened >= 0)
		*last = (struct last_id_map){step, opened};
	return opened;
}

void last_id_map_forget(struct last_id_map *last)
{
	if (last->step)
		close_fd(&last->user_namespace);
	last->step = NULL;
}

int mount_open_in_series(const struct filesystem_plan *plan, const struct mount_step *step,
			 pid_t init, struct last_id_map *last, struct error *err)
{
	/* Only the container's own namespace shows what it has mounted in its root so far. */
	bool is_inner = init > 0 && !plan->hardened && leads_into(step->source, plan->root);
	auto_close int inner = is_inner ? namespace_open(init, NAMESPACE_MOUNT, err) : -1;

	if (is_inner && inner < 0)
		return inner;
	auto_close int tree =
		is_inner ? open_in_namespaces(inner, CLONE_NEWNS, clone_here, step, err)
			 : clone_source(step, plan->hardened, err);
	if (tree < 0)
		return tree;
	if (step->idmapped) {
		int user_namespace = namespace_for(step, init, last, err);
		if (user_namespace < 0)
			return user_namespace;
		int result = mount_map_ids(tree, user_namespace, step->idmapped_recursively);
		if (result < 0 && plan->needs_user_namespace)
			return fail_saying(
				err, result,
				"userNamespace: its file system cannot map ids (%s); use another, or " USER_NAMESPACE_WAY_OUT,
				strerror(-result));
		if (result < 0)
			return fail(err, result, "map its ids, which not every file system can");
	}
	/* Unlike the child's own, this tree starts as a peer of the host's mount. */
	int result =
		plan->propagation & MS_SHARED ? 0 : mount_set_propagation(tree, MS_SLAVE | MS_REC);
	return result < 0 ? fail(err, result, "keep it from spreading to the host")
			  : take_fd(&tree);
}

int mount_open_for_child(const struct filesystem_plan *plan, const struct mount_step *step,
			 pid_t init, struct error *err)
{
	struct last_id_map last = {};
	int tree = mount_open_in_series(plan, step, init, &last, err);

	last_id_map_forget(&last);
	return tree;
}

static int open_source(const struct rootfs *rootfs, size_t index, struct error *err)
{
	const struct mount_step *step = &rootfs->plan->mounts.items[index];
	int tree = step->idmapped ? -EACCES : clone_source(step, rootfs->plan->hardened, err);

	return tree == -EACCES ? rootfs->services.open_source(rootfs->services.context, index, err)
			       : tree;
}

/* Otherwise a volume above the image would bring along an unmasked copy of its /proc. */
int bind_clone_sources(struct rootfs *rootfs, struct error *err)
{
	const struct filesystem_plan *plan = rootfs->plan;

	if (!plan->hardened)
		return 0;
	rootfs->sources = arena_alloc(rootfs->arena, plan->mounts.count, sizeof(int));
	for (size_t i = 0; i < plan->mounts.count; i++) {
		const struct mount_step *step = &plan->mounts.items[i];
		if (step->kind == MOUNT_BIND &&
		    (rootfs->sources[i] = open_source(rootfs, i, err)) < 0)
			return fail_within(err, "mount %s on %s", step->source, step->destination);
	}
	return 0;
}

int bind_mount(struct rootfs *rootfs, size_t index, struct error *err)
{
	const struct mount_step *step = &rootfs->plan->mounts.items[index];
	auto_close int tree =
		rootfs->sources ? rootfs->sources[index] : open_source(rootfs, index, err);
	struct stat status;

	if (tree < 0)
		return tree;
	if (fstat(tree, &status) < 0)
		return fail(err, -errno, "look at its source");
	if (text_is(step->destination, "/proc") && !is_on_file_system(tree, PROC_SUPER_MAGIC))
		return refuse(err, "only a proc file system can be /proc");

	auto_close int target =
		mount_open_target(rootfs, step, S_ISDIR(status.st_mode) ? S_IFDIR : S_IFREG, err);
	return target < 0 ? target : mount_finish(step, tree, target, err);
}
