/* See inode_numbers.c. A list has "NUMBER PATH" and a NUL for each file, in rising order. */
#include <stdio.h>

#include "base/file.h"
#include "base/path.h"
#include "runtime/checkpoint/tar/tar.h"

#define LARGEST_LIST (64 << 20)
#define FILES_BETWEEN_READS 1024

struct wanted {
	uint64_t number;
	const char *path;
	/* Until all have their numbers, which making their folders would use up. */
	const char *first_name;
};
typedef ARRAY(struct wanted) wanted_list;

/* A tmpfs counts upwards. `*last` is the number that it gave out last. */
static int make_numbered(int top, const struct wanted *file, uint64_t *last)
{
	struct stat status;

	for (; *last + 1 < file->number; ++*last) {
		auto_close int passing = open_at(top, ".", O_WRONLY | O_TMPFILE);
		if (passing < 0)
			return passing;
		/* Whoever waits for CRIU takes reading for progress. */
		if (*last % FILES_BETWEEN_READS == 0)
			(void)!pread(STDIN_FILENO, &(char){0}, 1, 0);
	}
	if (mknodat(top, file->first_name, S_IFREG, 0) < 0 ||
	    fstatat(top, file->first_name, &status, 0) < 0)
		return or_errno(-1);
	*last = status.st_ino;
	return 0;
}

static int put_in_place(struct arena *arena, int top, const struct wanted *file)
{
	const char *name = path_last(file->path);
	auto_close int folder =
		make_in_root(top, arena_copy(arena, file->path, name - file->path), S_IFDIR);

	return folder < 0 ? folder : or_errno(renameat(top, file->first_name, folder, name));
}

int tar_number_files(struct arena *arena, int archive, int tmpfs)
{
	auto_buffer struct buffer list = {};
	wanted_list files = {};
	struct stat status;
	uint64_t last = 1;

	if (fstat(archive, &status) < 0)
		return or_errno(-1);
	int result = read_file_at(AT_FDCWD,
				  arena_printf(arena, TAR_LISTS "/%ju", (uintmax_t)status.st_ino),
				  LARGEST_LIST, &list);
	if (result < 0)
		return result == -ENOENT ? 0 : result;
	for (char *at = list.bytes; at < list.bytes + list.size; at += strlen(at) + 1) {
		uint64_t number = strtoull(at, &at, 10);
		*array_push(arena, &files) =
			(struct wanted){number, at + (*at == ' '),
					arena_printf(arena, ".runcage-tar-%ju", (uintmax_t)number)};
	}
	for_each(file, files)
		result = result ?: make_numbered(tmpfs, file, &last);
	for_each(file, files)
		result = result ?: put_in_place(arena, tmpfs, file);
	return result ?: (int)files.count;
}
