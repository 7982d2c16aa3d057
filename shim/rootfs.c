/* The root file system, which containerd describes and leaves to the shim to mount. */
#include <sys/mount.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/number.h"
#include "base/path.h"
#include "runtime/linux/mount/mapped_overlay.h"
#include "runtime/linux/namespaces.h"
#include "shim/store.h"

/* mount() cuts its options off at a page without a word, and the smallest page is this. */
#define MAX_OPTION_BYTES 4095
/* Leaves half a page for the options besides the layers. */
#define MAX_ABSOLUTE_BYTES 2048

static const struct flag {
	const char *name;
	unsigned long set;
	unsigned long clear;
	/* For a bind mount, where mount() ignores the flag, and for a mapped overlay. */
	uint64_t attribute;
} flags[] = {
	{"bind", MS_BIND},
	{"rbind", MS_BIND | MS_REC},
	{"ro", MS_RDONLY, .attribute = MOUNT_ATTR_RDONLY},
	{"rw", .clear = MS_RDONLY},
	{"nosuid", MS_NOSUID, .attribute = MOUNT_ATTR_NOSUID},
	{"nodev", MS_NODEV, .attribute = MOUNT_ATTR_NODEV},
	{"noexec", MS_NOEXEC, .attribute = MOUNT_ATTR_NOEXEC},
	{"suid", .clear = MS_NOSUID},
	{"dev", .clear = MS_NODEV},
	{"exec", .clear = MS_NOEXEC},
	{"noatime", MS_NOATIME},
	{"atime", .clear = MS_NOATIME},
	{"nodiratime", MS_NODIRATIME},
	{"diratime", .clear = MS_NODIRATIME},
	{"relatime", MS_RELATIME},
	{"norelatime", .clear = MS_RELATIME},
	{"strictatime", MS_STRICTATIME},
	{"nostrictatime", .clear = MS_STRICTATIME},
	{"defaults"},
};

/* For mount(), since fsconfig() takes no list of layers over 256 bytes before Linux 6.8. */
struct root_mount {
	unsigned long flags;
	/* The values of three options, each NULL if absent. The maps come with a user namespace. */
	const char *layers;
	const char *uid_map;
	const char *gid_map;
	string_list parameters;
};

static void read_option(struct arena *arena, const char *option, struct root_mount *root)
{
	const char *value = strchrnul(option, '=');

	for_each_in_array(flag, flags) {
		if (text_is(flag->name, option)) {
			root->flags = (root->flags & ~flag->clear) | flag->set;
			return;
		}
	}
	if (text_after(option, "lowerdir="))
		root->layers = value + 1;
	else if (text_after(option, "uidmap="))
		root->uid_map = value + 1;
	else if (text_after(option, "gidmap="))
		root->gid_map = value + 1;
	else
		*array_push(arena, &root->parameters) = option;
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

/* Writes the option `lowerdir`, which may be relative to a new working directory. */
static int prepare_layers(struct arena *arena, const struct root_mount *root, struct buffer *option,
			  struct error *err)
{
	if (!root->layers)
		return 0;
	buffer_add_text(option, "lowerdir=");
	if (strlen(root->layers) <= MAX_ABSOLUTE_BYTES) {
		buffer_add_text(option, root->layers);
		return 0;
	}

	const char *common = arena_copy(arena, root->layers, common_folder(root->layers));
	auto_close int folder = open_at(AT_FDCWD, common, O_PATH | O_DIRECTORY);
	if (folder < 0 || fchdir(folder) < 0)
		return fail(err, folder < 0 ? folder : -errno, "enter the layers' folder %s",
			    common);
	for (char *rest = arena_string(arena, root->layers); rest;) {
		const char *path = strsep(&rest, ":");
		buffer_printf(option, "%s%s", text_after(path, common) ?: path, rest ? ":" : "");
	}
	return 0;
}

static int open_target(const char *rootfs, const char *inside)
{
	auto_close int root = open_at(AT_FDCWD, rootfs, O_PATH | O_DIRECTORY);

	return root < 0 ? root : open_in_root(root, inside, O_PATH);
}

static unsigned attributes_of(unsigned long given)
{
	unsigned attributes = 0;

	for_each_in_array(flag, flags)
		if (given & flag->set)
			attributes |= flag->attribute;
	return attributes;
}

static int restrict_bind(const char *rootfs, const char *inside, unsigned long given)
{
	auto_close int tree = open_target(rootfs, inside);
	const struct mount_attributes attributes = {attributes_of(given)};

	return tree < 0 ? tree : mount_set_attributes(tree, attributes, false);
}

/* containerd has given the upper folder to the container's root already. */
static int open_mapped(struct arena *arena, const Wire__Mount *wanted, struct root_mount *root,
		       struct error *err)
{
	oci_id_map uids = {}, gids = {};

	if (!root->layers)
		return refuse(err, "only the ids of an overlay's layers can be mapped");
	if (read_map(arena, root->uid_map, &uids, err) < 0 ||
	    read_map(arena, root->gid_map, &gids, err) < 0)
		return err->code;
	auto_close int users = id_maps_make_namespace(&uids, &gids, err);
	if (users < 0)
		return err->code;
	*array_push(arena, &root->parameters) = arena_printf(arena, "lowerdir=%s", root->layers);
	const struct file_system overlay = {wanted->type, wanted->source, root->parameters,
					    .readonly = root->flags & MS_RDONLY,
					    .attributes = attributes_of(root->flags)};
	return mapped_overlay_open(&(struct mapped_overlay){overlay, users}, err);
}

static int mount_one(struct arena *arena, const char *rootfs, const Wire__Mount *wanted,
		     struct error *err)
{
	struct root_mount root = {.flags = text_is(wanted->type, "bind") ? MS_BIND : 0};
	const char *inside = text_or_null(wanted->target) ?: "/";
	auto_buffer struct buffer data = {};

	for (size_t i = 0; i < wanted->n_options; i++)
		read_option(arena, wanted->options[i], &root);
	if (string_list_has(&root.parameters, "loop"))
		return refuse(err, "a root file system on a loop device is not supported");
	bool is_mapped = root.uid_map || root.gid_map;
	auto_close int mapped = is_mapped ? open_mapped(arena, wanted, &root, err) : -1;
	if (is_mapped ? mapped < 0 : prepare_layers(arena, &root, &data, err) < 0)
		return err->code;
	for_each(parameter, root.parameters)
		buffer_printf(&data, "%s%s", data.size > 0 ? "," : "", *parameter);
	if (!is_mapped && data.size > MAX_OPTION_BYTES)
		return refuse(err, "the root's mount options are over %d bytes", MAX_OPTION_BYTES);

	auto_close int target = open_target(rootfs, inside);
	const char *path = arena_printf(arena, "/proc/self/fd/%d", target);
	int result = target < 0	 ? target
		     : is_mapped ? mount_attach(mapped, target)
				 : or_errno(mount(wanted->source, path, wanted->type, root.flags,
						  data.bytes));
	if (result >= 0 && (root.flags & MS_BIND))
		result = restrict_bind(rootfs, inside, root.flags);
	if (result < 0)
		return fail(err, result, "mount %s (%s) at %s of the root", wanted->source,
			    wanted->type, inside);
	return 0;
}

int rootfs_mount(struct arena *arena, const char *bundle, Wire__Mount *const *mounts, size_t count,
		 struct error *err)
{
	const char *rootfs = path_absolute(arena, bundle, "rootfs");
	int result = count > 0 ? make_directories(rootfs, 0711) : 0;

	if (result < 0)
		return fail(err, result, "make %s", rootfs);
	for (size_t i = 0; i < count && result >= 0; i++)
		result = mount_one(arena, rootfs, mounts[i], err);
	return chdir("/") < 0 ? fail(err, -errno, "leave the layers' folder") : result;
}

string_list rootfs_overlay_options(Wire__Mount *const *mounts, size_t count)
{
	if (count != 1 || !text_is(mounts[0]->type, "overlay"))
		return (string_list){};
	return (string_list){(const char **)mounts[0]->options, mounts[0]->n_options};
}

int rootfs_unmount(struct arena *arena, const char *bundle, struct error *err)
{
	const char *rootfs = path_absolute(arena, bundle, "rootfs");

	while (umount2(rootfs, MNT_DETACH | UMOUNT_NOFOLLOW) == 0)
		continue;
	return errno == EINVAL || errno == ENOENT ? 0 : fail(err, -errno, "unmount %s", rootfs);
}
