#include "sandbox/storage/overlay.h"

#include <sched.h>
#include <sys/mount.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "runtime/linux/mount/calls.h"
#include "runtime/linux/namespaces.h"
#include "sandbox/user.h"

#define WORK_NAME "work"
/* The lower folder where there is no image. */
#define EMPTY_NAME "empty"

int overlay_make_folders(int space)
{
	static const char *const names[] = {UPPER_NAME, WORK_NAME, EMPTY_NAME};

	for_each_in_array(name, names)
		if (mkdirat(space, *name, 0755) < 0 && errno != EEXIST)
			return or_errno(-1);
	return 0;
}

/* `layers` is what goes before a layer's name. */
static string_list list_options(struct arena *arena, const char *space, const char *layers,
				const struct image *image)
{
	auto_buffer struct buffer lower = {};
	string_list options = {};

	for (size_t i = image->layers.count; i-- > 0;)
		buffer_printf(&lower, "%s%s%s", layers, image->layers.items[i], i ? ":" : "");
	if (!lower.size)
		buffer_printf(&lower, "%s/" EMPTY_NAME, space);
	*array_push(arena, &options) = arena_printf(arena, "lowerdir=%s", buffer_text(&lower));
	*array_push(arena, &options) = arena_printf(arena, "upperdir=%s/" UPPER_NAME, space);
	*array_push(arena, &options) = arena_printf(arena, "workdir=%s/" WORK_NAME, space);
	return options;
}

int overlay_describe(struct arena *arena, const char *disk, const struct image *image,
		     struct oci_mount *mount, struct error *err)
{
	if (strpbrk(disk, ",:\\\""))
		return refuse(
			err,
			"overlayfs cannot take the path %s; set XDG_DATA_HOME to one without , : \\ or \"",
			disk);
	*mount = (struct oci_mount){"/", "overlay", OWN_ROOT_SOURCE};
	mount->options = list_options(arena, arena_printf(arena, "%s/" SPACE_NAME, disk),
				      arena_printf(arena, "%s/", image->layer_folder ?: ""), image);
	*array_push(arena, &mount->options) = "userxattr";
	return 0;
}

struct mounting {
	const char *disk;
	const struct image *image;
	/* -1 for the ids as they are. */
	int user_namespace;
	bool has_index;
};

static int show_mapped(const char *source, const char *target, int user_namespace)
{
	auto_close int to = open_at(AT_FDCWD, target, O_PATH | O_DIRECTORY);
	auto_close int tree =
		to < 0 ? to : mount_clone_mapped(AT_FDCWD, source, user_namespace, false);

	return tree < 0 ? tree : mount_attach(tree, to);
}

/*
 * In a mount namespace that ends with this child, since the overlay keeps its own hold on its
 * parts. Their paths are relative, so that many fit in, and the sandbox learns none of the host's.
 */
static int open_overlay(const void *context, struct error *err)
{
	const struct mounting *mounting = context;
	const struct image *image = mounting->image;
	auto_arena struct arena arena = {};
	struct file_system overlay = {"overlay", OWN_ROOT_SOURCE,
				      list_options(&arena, "../" SPACE_NAME, "", image),
				      .attributes = MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV};

	if (mount(NULL, "/", NULL, MS_PRIVATE | MS_REC, NULL) < 0 || chdir(mounting->disk) < 0)
		return fail(err, -errno, "enter %s", mounting->disk);
	int result = show_mapped(SPACE_NAME, SPACE_NAME, mounting->user_namespace);
	if (result == 0 && image->layers.count)
		result = show_mapped(image->layer_folder, ROOT_NAME, mounting->user_namespace);
	if (result < 0 || chdir(ROOT_NAME) < 0)
		return fail(err, result,
			    "map the ids of its files, which not every file system can");
	/* So that a folder of the image can be renamed. */
	*array_push(&arena, &overlay.parameters) = "redirect_dir=on";
	*array_push(&arena, &overlay.parameters) = "metacopy=off";
	/* One device number for every file, as on any other root. */
	if (image->layers.count)
		*array_push(&arena, &overlay.parameters) = "xino=on";
	struct file_system indexed = overlay;
	/* CRIU finds the files that a process watches by their handles. */
	*array_push(&arena, &indexed.parameters) = "index=on";
	*array_push(&arena, &indexed.parameters) = "nfs_export=on";
	int tree = mounting->has_index ? mount_new(&indexed, err) : -ESTALE;
	/* The index is void once the store has moved, as from a backup. The files are not. */
	if (tree != -ESTALE)
		return tree;
	*array_push(&arena, &overlay.parameters) = "index=off";
	return mount_new(&overlay, err);
}

int overlay_mount(struct arena *arena, const char *disk, const struct image *image,
		  const struct oci_linux *os, bool has_index, struct error *err)
{
	const char *path = arena_printf(arena, "%s/" ROOT_NAME, disk);
	auto_close int user_namespace = -1;

	if (os->uid_mappings.count && (user_namespace = id_maps_make_for_root(os, err)) < 0)
		return err->code;
	const struct mounting mounting = {disk, image, user_namespace, has_index};
	auto_close int tree =
		open_in_namespaces(NEW_NAMESPACE, CLONE_NEWNS, open_overlay, &mounting, err);
	if (tree < 0)
		return fail_within(err, "mount the sandbox's root");
	auto_close int target = open_at(AT_FDCWD, path, O_PATH | O_DIRECTORY | O_NOFOLLOW);
	int result = target < 0 ? target : mount_attach(tree, target);
	return result < 0 ? fail(err, result, "mount %s", path) : 0;
}
