/* Mounts that could not be made again, and what tar packs but cannot unpack. */
#include <sys/mount.h>

#include "base/file.h"
#include "base/path.h"
#include "runtime/checkpoint/obstacles/obstacles.h"

/* The rest of PATH_MAX is for what CRIU and tar put in front. */
#define LONGEST_PATH 3800
/* What the kernel takes for a file, which counts as the container's memory. */
#define BYTES_PER_INODE 1024

/* Lists one folder, and adds those in it to `folders`. */
static int measure_folder(struct subject *subject, int top, const char *path, struct arena *arena,
			  string_list *folders, struct error *err)
{
	auto_close int fd = open_resolving(top, path, O_RDONLY | O_DIRECTORY | O_NOATIME,
					   RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS | RESOLVE_NO_XDEV);
	auto_closedir DIR *listing = fd < 0 ? NULL : fdopendir(fd);

	if (fd == -EXDEV)
		return 0;
	if (!listing)
		return fail(err, fd < 0 ? fd : -errno, "list %.200s in a tmpfs", path);
	take_fd(&fd);
	for (struct dirent *entry; (entry = next_entry(listing));) {
		subject->manifest->needed_memory += BYTES_PER_INODE;
		if (strlen(path) + strlen(entry->d_name) >= LONGEST_PATH)
			return refuse(
				err,
				"a tmpfs has a path of over %d bytes, which could not be unpacked: %.60s...",
				LONGEST_PATH, strchr(path + 2, '/') ?: path);
		if (entry->d_type == DT_DIR)
			*array_push(arena, folders) =
				arena_printf(arena, "%s/%s", path, entry->d_name);
	}
	return 0;
}

/* By whole paths, so that no depth can use up descriptors or the stack. */
static int check_tmpfs(struct subject *subject, const struct mount_entry *entry, struct error *err)
{
	auto_close int top = open_in_root(subject->root, entry->point, O_PATH);
	auto_arena struct arena arena = {};
	string_list folders = {};
	struct stat status;

	if (top < 0 || fstat(top, &status) < 0 || status.st_dev != entry->device)
		return 0;
	*array_push(&arena, &folders) = ".";
	while (folders.count > 0)
		if (measure_folder(subject, top, folders.items[--folders.count], &arena, &folders,
				   err) < 0)
			return err->code;
	return 0;
}

/* CRIU puts the old root aside in /tmp, or else in a folder that it makes. */
static int check_root(struct subject *subject, const struct mount_entry *entry, struct error *err)
{
	const char *source = subject->dump->plan->filesystem.root;
	auto_close int tmp = open_in_root(subject->root, "/tmp", O_PATH | O_DIRECTORY);

	if (subject->dump->options->lossless && access(source, F_OK) < 0)
		return fail(err, -errno, "find its root file system %s", source);
	if (tmp >= 0 || !(entry->attributes & MOUNT_ATTR_RDONLY) ||
	    (tmp == -ENOENT && access(source, W_OK) == 0))
		return 0;
	return refuse(err, "CRIU cannot restore onto a read-only root that has no folder /tmp");
}

int obstacles_in_mounts(struct subject *subject, struct error *err)
{
	int result = 0;

	for_each(mount, subject->mounts) {
		if (result == 0 && mount->origin == ORIGIN_ROOT)
			result = check_root(subject, &mount->entry, err);
		if (result == 0 && mount->origin == ORIGIN_TMPFS && text_is(mount->entry.root, "/"))
			result = check_tmpfs(subject, &mount->entry, err);
	}
	return result;
}
