/*
 * A tmpfs that is unpacked numbers its files anew. SQLite then takes its open database for a moved
 * one, and refuses to write. So runcage-tar first makes each open file with its old number.
 */
#include <sys/sysmacros.h>

#include "base/file.h"
#include "base/path.h"
#include "runtime/checkpoint/subject.h"
#include "runtime/checkpoint/supply.h"
#include "runtime/checkpoint/tar/tar.h"

/* The only way to a number is to make and remove that many files, a few microseconds each. */
#define HIGHEST_NUMBER 2000000

int inode_numbers_note(struct subject *subject, const struct subject_mount *mount,
		       const Criu__NamedFile *file, struct error *err)
{
	const struct mount_entry *entry = &mount->entry;
	struct stat status;

	if (!S_ISREG(file->mode))
		return 0;
	auto_close int fd = open_in_root(subject->root, file->path, O_PATH | O_NOFOLLOW);
	if (fd < 0 || fstat(fd, &status) < 0)
		return fail(err, fd < 0 ? fd : -errno, "look at %s", file->path);
	/* tar makes all but one of a file's names as links, in an order of its own. */
	if (status.st_nlink != 1)
		return 0;
	if (status.st_ino > HIGHEST_NUMBER)
		return would_lose(subject, err, "%s is open, and would not keep its inode number",
				  file->path);
	*array_push(subject->arena, &subject->manifest->numbered_files) = (struct numbered_file){
		arena_printf(subject->arena, "tmpfs-dev-%u.tar.gz.img", minor(entry->device)),
		arena_printf(subject->arena, "%s%s", entry->root,
			     file->path + strlen(entry->point)),
		status.st_ino};
	return 0;
}

static int compare_numbers(const void *one, const void *other)
{
	uint64_t first = ((const struct numbered_file *)one)->inode;
	uint64_t second = ((const struct numbered_file *)other)->inode;

	return (first > second) - (first < second);
}

/* A list is named by the inode of its archive, which is all that the program can tell of that. */
static int add_to_list(struct arena *arena, int image_dir, int folder,
		       const struct numbered_file *file)
{
	const char *entry = arena_printf(arena, "%ju %s", (uintmax_t)file->inode, file->path);
	struct stat archive;

	if (fstatat(image_dir, file->archive, &archive, 0) < 0)
		return or_errno(-1);
	auto_close int list = open_at(folder, arena_printf(arena, "%ju", (uintmax_t)archive.st_ino),
				      O_WRONLY | O_CREAT | O_APPEND);
	if (list < 0 || fchmod(list, 0644) < 0)
		return or_errno(-1);
	return write_all(list, entry, strlen(entry) + 1);
}

int inode_numbers_supply(const struct restoring *restoring, struct error *err)
{
	const struct manifest *manifest = restoring->manifest;
	struct request *request = restoring->request;
	int result = 0;

	if (manifest->numbered_files.count == 0)
		return 0;
	int lists = stage_new_folder(restoring->arena, &request->call.stage, TAR_LISTS, err);
	if (lists < 0)
		return lists;
	qsort(manifest->numbered_files.items, manifest->numbered_files.count,
	      sizeof(struct numbered_file), compare_numbers);
	for_each(file, manifest->numbered_files)
		result = result
				 ?: add_to_list(restoring->arena, request->options.image_dir, lists,
						file);
	return result < 0 ? fail(err, result, "list the open files for tar") : 0;
}
