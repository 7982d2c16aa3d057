/*
 * In a user namespace, CRIU reads the image as that namespace's root. It gets a view on the stage
 * in which the files are that user's, so that on the host they can stay their owner's alone. The
 * view also has the config's id mappings; all other ids in an image are those of the inside. And it
 * marks the regions of memory/table.h, and the sockets of listeners.h.
 */
#include <fnmatch.h>

#include "base/file.h"
#include "base/path.h"
#include "runtime/checkpoint/supply.h"
#include "runtime/linux/mount/rootfs.h"

static int add_file(struct arena *arena, const char *image, const char *mapped, int view,
		    const char *name)
{
	/* The clocks are read while the namespace has no root yet. They are no secret. */
	if (fnmatch("timens-*", name, 0) != 0)
		return or_errno(symlinkat(arena_printf(arena, "%s/%s", mapped, name), view, name));
	auto_close int source =
		open_at(AT_FDCWD, arena_printf(arena, "%s/%s", image, name), O_RDONLY);
	auto_close int copy = open_at(view, name, O_WRONLY | O_CREAT);
	if (source < 0 || copy < 0 || fchmod(copy, 0644) < 0)
		return or_errno(-1);
	return copy_content(source, copy);
}

int image_view_make(const struct restoring *restoring, struct error *err)
{
	struct arena *arena = restoring->arena;
	const struct manifest *manifest = restoring->manifest;
	const struct oci_linux *os = &restoring->plan->config->os;
	struct stage *stage = &restoring->request->call.stage;
	const char *image = restoring->restore->options->image_path;
	const char *path = path_resolve(arena, image);

	if (!path)
		return fail(err, -errno, "find %s", image);
	struct oci_id_mapping user = {geteuid(), plan_host_id(&os->uid_mappings, 0), 1};
	struct oci_id_mapping group = {getegid(), plan_host_id(&os->gid_mappings, 0), 1};
	const struct mount_step step = {
		/* Earlier dumps lie beside it. */
		.source = manifest->has_parent ? arena_printf(arena, "%s/..", path) : path,
		.idmapped =
			user.host_id != user.container_id || group.host_id != group.container_id,
		.uid_mappings = &(oci_id_map){&user, 1},
		.gid_mappings = &(oci_id_map){&group, 1},
	};
	int tree = mount_open_for_child(&(struct filesystem_plan){}, &step, 0, err);
	if (tree < 0)
		return fail_within(err, "show %s to the user namespace", path);
	const char *mapped =
		arena_printf(arena, "../%s/%s", path_last(stage_add(arena, stage, tree)),
			     manifest->has_parent ? path_last(path) : ".");
	int view = stage_new_folder(arena, stage, STAGE_PATH "/view", err);
	if (view < 0)
		return view;
	int result = manifest->has_parent ? add_file(arena, path, mapped, view, "parent") : 0;
	auto_close int original = open_at(AT_FDCWD, path, O_PATH | O_DIRECTORY);
	if (layout_write_marks(&restoring->layout, view, err) < 0 ||
	    listeners_supply(restoring, original, view, err) < 0)
		return err->code;
	for_each(file, manifest->files) {
		if (faccessat(view, file->name, F_OK, AT_SYMLINK_NOFOLLOW) == 0)
			continue;
		if (fnmatch("userns-*", file->name, 0) != 0)
			result = result ?: add_file(arena, path, mapped, view, file->name);
		else if (image_copy_with_ids(arena, original, view, file->name, os, err) < 0)
			return err->code;
	}
	return result < 0 ? fail(err, result, "show %s to the user namespace", path) : view;
}
