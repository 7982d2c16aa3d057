/* The writable folders of a hardened container: parts of one tmpfs, so that one size bounds all. */
#include <stdio.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/number.h"
#include "base/path.h"
#include "runtime/linux/mount/steps.h"

/* An empty file takes none of the size, so the number of files needs a bound of its own. */
#define BYTES_PER_FILE 2048
#define MIN_FILES 4096

int scratch_make(struct rootfs *rootfs, struct error *err)
{
	struct arena *arena = rootfs->arena;
	struct file_system tmpfs = {"tmpfs", SCRATCH_SOURCE, .label = rootfs->plan->label};
	const char *size = NULL;
	bool needed = false;
	uint64_t bytes;

	for_each(step, rootfs->plan->mounts) {
		if (step->kind == MOUNT_SCRATCH) {
			needed = true;
			size = size ?: environment_get(&step->parameters, "size");
		}
	}
	if (!needed)
		return 0;
	*array_push(arena, &tmpfs.parameters) = "mode=711";
	if (size)
		*array_push(arena, &tmpfs.parameters) = arena_printf(arena, "size=%s", size);
	if (size && parse_size(size, &bytes) == 0 && bytes > 0)
		*array_push(arena, &tmpfs.parameters) = arena_printf(
			arena, "nr_inodes=%ju", (uintmax_t)(bytes / BYTES_PER_FILE + MIN_FILES));
	rootfs->scratch = mount_new(&tmpfs, err);
	return rootfs->scratch < 0 ? fail_within(err, "make the writable folders") : 0;
}

static int read_parameter(const struct mount_step *step, const char *key, int base, unsigned *value)
{
	const char *text = environment_get(&step->parameters, key);
	char *end;

	if (!text)
		return 0;
	unsigned long number = strtoul(text, &end, base);
	if (*text < '0' || *text > '9' || *end || number >= UINT32_MAX)
		return -EINVAL;
	*value = number;
	return 0;
}

static int set_owner_and_mode(int folder, const struct mount_step *step, int covered)
{
	struct stat status;

	if (fstat(covered, &status) < 0)
		return or_errno(-1);
	unsigned mode = (status.st_mode & 01777) | S_IRWXU, uid = -1U, gid = -1U;
	if (read_parameter(step, "mode", 8, &mode) < 0 ||
	    read_parameter(step, "uid", 10, &uid) < 0 || read_parameter(step, "gid", 10, &gid) < 0)
		return -EINVAL;
	if ((uid != -1U || gid != -1U) && fchown(folder, uid, gid) < 0)
		return or_errno(-1);
	return or_errno(fchmod(folder, mode));
}

/* A bind mount in the very same place was only there to be copied, and CRIU cannot dump the two. */
static int drop_original(struct rootfs *rootfs, size_t index, int *target, struct error *err)
{
	const struct mount_step *step = &rootfs->plan->mounts.items[index];

	if (index == 0 || step[-1].kind != MOUNT_BIND ||
	    !text_is(step[-1].destination, step->destination))
		return 0;
	const char *path = arena_printf(rootfs->arena, "/proc/self/fd/%d", *target);
	int result = mount_set_propagation(*target, MS_PRIVATE | MS_REC)
			     ?: or_errno(umount2(path, MNT_DETACH));
	if (result < 0)
		return fail(err, result, "unmount what it has copied");
	close_fd(target);
	*target = mount_open_target(rootfs, step, S_IFDIR, err);
	return *target < 0 ? *target : 0;
}

int scratch_mount(struct rootfs *rootfs, size_t index, struct error *err)
{
	const struct mount_step *step = &rootfs->plan->mounts.items[index];
	auto_close int target = mount_open_target(rootfs, step, S_IFDIR, err);
	char name[24];

	/* An image that lacks the folder and cannot be given one simply stays without it. */
	if (target == -EROFS || target == -EACCES || target == -EOVERFLOW)
		return 0;
	if (target < 0)
		return target;

	snprintf(name, sizeof(name), "%zu", index);
	if (mkdirat(rootfs->scratch, name, 0700) < 0)
		return fail(err, -errno, "make its folder");
	auto_close int folder = open_at(rootfs->scratch, name, O_RDONLY | O_DIRECTORY);
	if (folder < 0)
		return fail(err, folder, "open its folder");
	if (step->copy_up && copy_up(target, folder, err) < 0)
		return err->code;
	int result = set_owner_and_mode(folder, step, target);
	if (result < 0)
		return fail(err, result, "set its owner and mode");
	if (step->copy_up && drop_original(rootfs, index, &target, err) < 0)
		return err->code;

	auto_close int tree = mount_clone(folder, false);
	return tree < 0 ? fail(err, tree, "bind its folder")
			: mount_finish(step, tree, target, err);
}

int scratch_show_holder(struct rootfs *rootfs, struct error *err)
{
	const struct mount_attributes sealed = {MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID |
						MOUNT_ATTR_NODEV | MOUNT_ATTR_NOEXEC};

	if (rootfs->scratch < 0 || !rootfs->plan->fills_dev)
		return 0;
	auto_close int target = make_in_root(rootfs->root, SCRATCH_HOLDER, S_IFDIR);
	auto_close int tree = target < 0 ? target : mount_bind(rootfs->scratch, target, false);
	int result = tree < 0 ? tree : mount_set_attributes(tree, sealed, false);
	return result < 0 ? fail(err, result, "mount " SCRATCH_HOLDER) : 0;
}
