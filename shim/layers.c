#include "shim/layers.h"

#include <sys/mount.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/number.h"
#include "runtime/linux/id_maps.h"
#include "runtime/linux/mount/calls.h"

/* Leaves half a page for the mount's other options. */
#define MAX_ABSOLUTE_BYTES 2048

bool layers_take_option(struct layers *layers, const char *option)
{
	const char *paths = text_after(option, "lowerdir=");
	const char *uid_map = text_after(option, "uidmap=");
	const char *gid_map = text_after(option, "gidmap=");

	*layers = (struct layers){paths ?: layers->paths, uid_map ?: layers->uid_map,
				  gid_map ?: layers->gid_map};
	return paths || uid_map || gid_map;
}

/* The length of the folder, with its last slash, that all paths of a list with colons are in. */
static size_t common_folder(const char *paths)
{
	size_t length = strcspn(paths, ":");

	for (const char *other = paths; (other = strchr(other, ':')) && *++other;)
		while (length > 0 && *other != ':' && strncmp(paths, other, length) != 0)
			length--;
	while (length > 0 && paths[length - 1] != '/')
		length--;
	return length;
}

/* INSIDE:OUTSIDE:SIZE, with commas between several. */
static int read_map(struct arena *arena, const char *text, oci_id_map *map, struct error *err)
{
	for (char *rest = arena_string(arena, text ?: ""); rest;) {
		char *range = strsep(&rest, ",");
		uint64_t numbers[3];
		for (int i = 0; i < 3; i++)
			if (!range || parse_unsigned(i < 2 ? strsep(&range, ":") : range,
						     UINT32_MAX, &numbers[i]) < 0)
				return refuse(err, "the root's id map \"%s\" is invalid",
					      text ?: "");
		*array_push(arena, map) =
			(struct oci_id_mapping){numbers[0], numbers[1], numbers[2]};
	}
	return 0;
}

static int attach_mapped(const char *layer, int users, const char *name)
{
	struct mount_attr attributes = {MOUNT_ATTR_IDMAP | MOUNT_ATTR_RDONLY,
					.propagation = MS_PRIVATE, .userns_fd = users};
	auto_close int source = open_at(AT_FDCWD, layer, O_PATH | O_DIRECTORY);
	auto_close int tree = source < 0 ? source : mount_clone(source, false);

	if (tree < 0)
		return tree;
	if (mount_setattr(tree, "", AT_EMPTY_PATH, &attributes, sizeof(attributes)) < 0 ||
	    mkdir(name, 0700) < 0)
		return or_errno(-1);
	auto_close int target = open_at(AT_FDCWD, name, O_PATH | O_DIRECTORY);
	return target < 0 ? target : mount_attach(tree, target);
}

static int enter_new_tmpfs(const char *rootfs, struct error *err)
{
	if (mount("tmpfs", rootfs, "tmpfs", MS_NOSUID | MS_NODEV | MS_NOEXEC, "mode=700") < 0 ||
	    chdir(rootfs) < 0)
		return fail(err, -errno, "make room for the image's layers in %s", rootfs);
	return 0;
}

/* One by one, since each may be a mount of its own, as those of the erofs snapshotter are. */
static int map_layers(struct arena *arena, struct layers *layers, const char *rootfs,
		      struct buffer *option, struct error *err)
{
	oci_id_map uids = {}, gids = {};

	if (read_map(arena, layers->uid_map, &uids, err) < 0 ||
	    read_map(arena, layers->gid_map, &gids, err) < 0)
		return err->code;
	auto_close int users = id_maps_make_namespace(&uids, &gids, err);
	if (users < 0 || enter_new_tmpfs(rootfs, err) < 0)
		return err->code;

	for (char *rest = arena_string(arena, layers->paths); rest;) {
		const char *layer = strsep(&rest, ":");
		/* An empty one is the "::" before the layers that hold only data. */
		const char *name = *layer ? arena_printf(arena, "%zu", layers->mapped.count) : "";

		buffer_printf(option, "%s%s", name, rest ? ":" : "");
		if (!*layer)
			continue;
		int result = attach_mapped(layer, users, name);
		if (result < 0)
			return fail(err, result, "map the ids of the layer %s", layer);
		*array_push(arena, &layers->mapped) = name;
	}
	return 0;
}

int layers_prepare(struct arena *arena, struct layers *layers, const char *rootfs,
		   struct buffer *option, struct error *err)
{
	bool is_mapped = layers->uid_map || layers->gid_map;

	if (!layers->paths)
		return is_mapped ? refuse(err, "only the ids of an overlay's layers can be mapped")
				 : 0;
	buffer_add_text(option, "lowerdir=");
	if (is_mapped)
		return map_layers(arena, layers, rootfs, option, err);
	if (strlen(layers->paths) <= MAX_ABSOLUTE_BYTES) {
		buffer_add_text(option, layers->paths);
		return 0;
	}

	const char *common = arena_copy(arena, layers->paths, common_folder(layers->paths));
	auto_close int folder = open_at(AT_FDCWD, common, O_PATH | O_DIRECTORY);
	if (folder < 0 || fchdir(folder) < 0)
		return fail(err, folder < 0 ? folder : -errno, "enter the layers' folder %s",
			    common);
	for (char *rest = arena_string(arena, layers->paths); rest;) {
		const char *path = strsep(&rest, ":");
		buffer_printf(option, "%s%s", text_after(path, common) ?: path, rest ? ":" : "");
	}
	return 0;
}

void layers_release(struct layers *layers)
{
	for_each(name, layers->mapped)
		umount2(*name, MNT_DETACH);
}
