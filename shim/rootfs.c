#include "shim/rootfs.h"

#include <sys/mount.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "runtime/linux/mount/calls.h"
#include "shim/layers.h"

/* mount() cuts its options off at a page without a word, and the smallest page is this. */
#define MAX_OPTION_BYTES 4095

static const struct flag {
	const char *name;
	unsigned long set;
	unsigned long clear;
	/* For a bind mount, where mount() ignores the flag. */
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
	struct layers layers;
	string_list parameters;
};

static void read_option(struct arena *arena, const char *option, struct root_mount *root)
{
	for_each_in_array(flag, flags) {
		if (text_is(flag->name, option)) {
			root->flags = (root->flags & ~flag->clear) | flag->set;
			return;
		}
	}
	if (!layers_take_option(&root->layers, option))
		*array_push(arena, &root->parameters) = option;
}

static int open_target(const char *rootfs, const char *inside)
{
	auto_close int root = open_at(AT_FDCWD, rootfs, O_PATH | O_DIRECTORY);

	return root < 0 ? root : open_in_root(root, inside, O_PATH);
}

static int restrict_bind(const char *rootfs, const char *inside, unsigned long given)
{
	auto_close int tree = open_target(rootfs, inside);
	struct mount_attributes attributes = {};

	for_each_in_array(flag, flags)
		if (given & flag->set)
			attributes.set |= flag->attribute;
	return tree < 0 ? tree : mount_set_attributes(tree, attributes, false);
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
	if (layers_prepare(arena, &root.layers, rootfs, &data, err) < 0)
		return err->code;
	for_each(parameter, root.parameters)
		buffer_printf(&data, "%s%s", data.size > 0 ? "," : "", *parameter);
	if (data.size > MAX_OPTION_BYTES)
		return refuse(err, "the root's mount options are over %d bytes", MAX_OPTION_BYTES);

	auto_close int target = open_target(rootfs, inside);
	const char *path = arena_printf(arena, "/proc/self/fd/%d", target);
	int result = target < 0 ? target
				: or_errno(mount(wanted->source, path, wanted->type, root.flags,
						 data.bytes));
	layers_release(&root.layers);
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

int rootfs_unmount(struct arena *arena, const char *bundle, struct error *err)
{
	const char *rootfs = path_absolute(arena, bundle, "rootfs");

	while (umount2(rootfs, MNT_DETACH | UMOUNT_NOFOLLOW) == 0)
		continue;
	return errno == EINVAL || errno == ENOENT ? 0 : fail(err, -errno, "unmount %s", rootfs);
}
