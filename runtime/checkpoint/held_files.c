/*
 * The files of the root and of volumes can change while a container hibernates, as they can while
 * it runs. So the keeper holds each one that is open or mapped. A resume opens it by its path if
 * that still leads to it, whatever it holds by then, and otherwise takes the keeper's.
 */
#include "base/file.h"
#include "base/path.h"
#include "base/process.h"
#include "runtime/checkpoint/subject.h"
#include "runtime/checkpoint/supply.h"

static bool has_mounts_in_it(const struct subject *subject, const struct subject_mount *mount)
{
	for_each(other, subject->mounts)
		if (other != mount && other->entry.parent == mount->entry.id)
			return true;
	return false;
}

int held_files_take(struct subject *subject, const struct subject_mount *mount,
		    const Criu__NamedFile *file, struct error *err)
{
	struct surroundings *kept = subject->dump->kept;
	struct stat status;

	if (!kept || (mount->origin != ORIGIN_ROOT && mount->origin != ORIGIN_VOLUME))
		return false;
	/* The old mount loses those in it, so a folder there would lead beneath a mask. */
	if (!S_ISREG(file->mode) && !(S_ISDIR(file->mode) && !has_mounts_in_it(subject, mount)))
		return false;
	if (kept->files.count == 0)
		process_raise_file_limit();
	int fd = open_resolving(subject->root, file->path, O_PATH,
				RESOLVE_IN_ROOT | RESOLVE_NO_SYMLINKS);
	*array_push(subject->arena, &kept->files) = fd;
	if (fd < 0 || fstat(fd, &status) < 0)
		return fail(err, fd < 0 ? fd : -errno, "hold on to %s", file->path);
	if ((status.st_mode & S_IFMT) != (file->mode & S_IFMT))
		return refuse(err, "%s was replaced during the dump", file->path);
	*array_push(subject->arena, &subject->manifest->held_files) =
		(struct held_file){file->path, mount->outside, strlen(mount->entry.point),
				   status.st_dev, status.st_ino};
	return true;
}

int held_files_take_source(struct subject *subject, int index, const char *source,
			   struct error *err)
{
	struct surroundings *kept = subject->dump->kept;

	if (!kept)
		return 0;
	if (kept->files.count == 0)
		process_raise_file_limit();
	int fd = open_at(AT_FDCWD, source, O_PATH);
	*array_push(subject->arena, &kept->files) = fd;
	*array_push(subject->arena, &subject->manifest->held_files) =
		(struct held_file){source, index, .is_source = true};
	return fd < 0 ? fail(err, fd, "hold on to %s", source) : 0;
}

int held_files_lost_source(const struct restore *restore, int index)
{
	const struct manifest *manifest = restore->manifest;

	for_each(file, manifest->held_files) {
		if (!restore->is_resume || !file->is_source || file->mount != index)
			continue;
		auto_close int held = restore->take_held_file(restore->context,
							      file - manifest->held_files.items);
		struct stat old, present;
		if (fstat(held, &old) == 0 && (stat(file->path, &present) < 0 ||
					       S_ISDIR(present.st_mode) != S_ISDIR(old.st_mode)))
			return take_fd(&held);
	}
	return -ENOENT;
}

/* Whether its path still leads to it, or a negative errno if that cannot be told. */
static int is_in_place(const struct held_file *file, const struct restoring *restoring)
{
	if (file->mount >= (int)restoring->trees.count || file->beneath > strlen(file->path))
		return -EBADMSG;
	int tree = file->mount < 0 ? restoring->root : restoring->trees.items[file->mount];
	if (tree < 0)
		return false;
	const char *beneath = file->path + file->beneath;
	auto_close int found = *beneath ? open_resolving(tree, beneath, O_PATH,
							 RESOLVE_IN_ROOT | RESOLVE_NO_SYMLINKS)
					: or_errno(dup(tree));
	struct stat status;

	if (found == -ENOENT || found == -ENOTDIR || found == -ELOOP)
		return false;
	if (found < 0 || fstat(found, &status) < 0)
		return found < 0 ? found : -errno;
	return status.st_dev == file->device && status.st_ino == file->inode;
}

int held_files_supply(const struct restoring *restoring, struct error *err)
{
	const struct restore *restore = restoring->restore;
	const struct manifest *manifest = restore->manifest;

	if (!restore->is_resume)
		return 0;
	for_each(file, manifest->held_files) {
		int in_place = file->is_source ? true : is_in_place(file, restoring);
		if (in_place > 0)
			continue;
		auto_close int held =
			in_place < 0 ? in_place
				     : restore->take_held_file(restore->context,
							       file - manifest->held_files.items);
		if (held == -ESRCH)
			return fail_saying(
				err, RESTORE_HOPELESS,
				"%s has been replaced or removed, and no keeper has held it",
				file->path);
		if (held < 0)
			return fail(err, held, "find %s again", file->path);
		if (request_inherit(restoring->request, file->path, held, err) < 0)
			return err->code;
	}
	return 0;
}
