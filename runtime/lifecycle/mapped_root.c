/* The root of a container with leased ids: a mount on the host that shows its files under those. */
#include <linux/magic.h>
#include <sys/mount.h>

#include "base/file.h"
#include "base/path.h"
#include "runtime/lifecycle/shared.h"
#include "runtime/linux/mount/mapped_overlay.h"
#include "runtime/linux/mount/rootfs.h"
#include "runtime/linux/mount/table.h"
#include "runtime/linux/namespaces.h"
#include "spec/mount_options.h"

/* Those that say where an overlay's files are and how to read them. */
#define KEPT_OPTIONS "upperdir= workdir= redirect_dir= metacopy= xino= verity= userxattr"

/* Without links, though the end of the path may be yet to be made. */
static const char *resolve_start(struct arena *arena, const char *path)
{
	const char *resolved = path_resolve(arena, path), *slash = strrchr(path, '/');

	if (resolved || !slash)
		return resolved ?: path;
	const char *above = resolve_start(arena, arena_copy(arena, path, slash - path));
	return path_clean(arena, arena_printf(arena, "%s%s", above, slash));
}

void mapped_root_choose(struct arena *arena, struct prepared_container *prepared)
{
	const struct create_request *request = &prepared->request;

	prepared->unmapped_root = prepared->config->root.path;
	if (!request->root_overlay.count)
		prepared->config->root.path =
			arena_printf(arena, "%s/%s/" MAPPED_ROOT_NAME,
				     resolve_start(arena, request->root), request->id);
}

/* As the mount table has them. */
static int read_options(struct arena *arena, const char *root, string_list *options,
			unsigned *attributes, struct error *err)
{
	const struct mount_entry *found = NULL;
	mount_table table = {};
	uint64_t id;

	if (mount_table_read(arena, getpid(), &table, err) < 0)
		return err->code;
	int result = rootfs_mount_id(root, &id);
	if (result < 0)
		return fail(err, result, "find its mount");
	for_each(entry, table) {
		if (entry->parent == id)
			return refuse(err, "it is an overlay with a mount in it, %s", entry->point);
		if (entry->id == id && text_is(entry->root, "/") && text_is(entry->point, root))
			found = entry;
	}
	if (!found)
		return refuse(err, "it is a folder inside an overlay");
	if (strchr(found->file_system_options, '\\'))
		return refuse(err, "a path of the overlay has a space, a comma or a colon in it");
	*attributes = found->attributes;
	for (char *rest = arena_string(arena, found->file_system_options); rest;)
		*array_push(arena, options) = strsep(&rest, ",");
	return 0;
}

static string_list overlay_parameters(struct arena *arena, const string_list *options)
{
	auto_buffer struct buffer layers = {};
	string_list parameters = {};

	for_each(option, *options) {
		const char *data = text_after(*option, "datadir+=");
		const char *more = data			  ?: text_after(*option, "lowerdir=")
			?: text_after(*option, "lowerdir+=");

		if (more)
			buffer_printf(&layers, "%s%s", data ? "::" : layers.size ? ":" : "", more);
		else if (option_is_among(*option, KEPT_OPTIONS))
			*array_push(arena, &parameters) = *option;
	}
	*array_push(arena, &parameters) = arena_printf(arena, "lowerdir=%s", buffer_text(&layers));
	/* With an index, the kernel keeps the upper folder to one overlay. */
	*array_push(arena, &parameters) = "index=off";
	return parameters;
}

static int open_overlay(struct arena *arena, const struct prepared_container *prepared, int users,
			struct error *err)
{
	const struct create_request *request = &prepared->request;
	const char *root = prepared->unmapped_root;
	string_list options = {};
	struct mapped_overlay overlay = {
		{"overlay", "overlay", .label = prepared->plan.filesystem.label},
		users,
		container_cgroup_name(arena, request->root, request->id),
	};

	if (read_options(arena, root, &options, &overlay.file_system.attributes, err) < 0)
		return err->code;
	if (request->root_overlay.count) {
		options = request->root_overlay;
		if (umount2(root, MNT_DETACH | UMOUNT_NOFOLLOW) < 0)
			return fail(err, -errno, "unmount it");
	}
	overlay.file_system.parameters = overlay_parameters(arena, &options);
	return mapped_overlay_open(&overlay, err);
}

static int open_mapped(struct arena *arena, const struct prepared_container *prepared,
		       struct error *err)
{
	auto_close int users = id_maps_make_for_root(&prepared->config->os, err);
	if (users < 0)
		return users;
	auto_close int root = open_resolving(AT_FDCWD, prepared->unmapped_root,
					     O_PATH | O_DIRECTORY, RESOLVE_NO_SYMLINKS);
	if (root < 0)
		return fail(err, root, "open it");
	if (is_on_file_system(root, OVERLAYFS_SUPER_MAGIC)) {
		close_fd(&root);
		return open_overlay(arena, prepared, users, err);
	}
	int tree = mount_clone_mapped(root, ".", users, true);
	return tree < 0 ? fail(err, tree, "not every file system can") : tree;
}

int mapped_root_mount(struct arena *arena, const struct prepared_container *prepared,
		      struct error *err)
{
	const char *path = prepared->config->root.path;
	struct error cause;

	auto_close int tree = open_mapped(arena, prepared, &cause);
	if (tree < 0)
		return fail_saying(
			err, tree,
			"userNamespace: map the ids of the root %s: %.600s; " USER_NAMESPACE_WAY_OUT,
			prepared->unmapped_root, cause.message);
	if (mkdir(path, 0700) < 0 && errno != EEXIST)
		return fail(err, -errno, "make %s", path);
	auto_close int target = open_at(AT_FDCWD, path, O_PATH | O_DIRECTORY | O_NOFOLLOW);
	int result = target < 0 ? target : mount_attach(tree, target);
	return result < 0 ? fail(err, result, "mount the root on %s", path) : 0;
}
