/*
 * runcage-untar: what CRIU runs as `tar` to fill a new tmpfs; see inode_numbers.h. The archive is
 * its standard input, and the tmpfs its last argument. Its list lies in the first folder of PATH,
 * and has "NUMBER PATH" and a NUL for each file, in rising order.
 */
#include <stdio.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"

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

static int make_files(struct arena *arena, const struct buffer *list, const char *tmpfs)
{
	auto_close int top = open_at(AT_FDCWD, tmpfs, O_PATH | O_DIRECTORY);
	wanted_list files = {};
	uint64_t last = 1;
	int result = top < 0 ? top : 0;

	for (char *at = list->bytes; at < list->bytes + list->size; at += strlen(at) + 1) {
		uint64_t number = strtoull(at, &at, 10);
		*array_push(arena, &files) = (struct wanted){
			number, at + (*at == ' '),
			arena_printf(arena, ".runcage-untar-%ju", (uintmax_t)number)};
	}
	for_each(file, files)
		result = result ?: make_numbered(top, file, &last);
	for_each(file, files)
		result = result ?: put_in_place(arena, top, file);
	return result;
}

int main(int argc, char **argv)
{
	auto_arena struct arena arena = {};
	auto_buffer struct buffer list = {};
	char *search_path = arena_string(&arena, getenv("PATH") ?: "");
	const char *folder = strsep(&search_path, ":");
	string_list arguments = {};
	struct stat archive;

	for (int i = 0; i < argc; i++)
		*array_push(&arena, &arguments) = argv[i];
	/* It writes into the files that are there, in place of making others. */
	*array_push(&arena, &arguments) = "--overwrite";
	int result = argc < 2 || !search_path ? -EINVAL : or_errno(fstat(STDIN_FILENO, &archive));
	if (result == 0)
		result = read_file_at(
			AT_FDCWD, arena_printf(&arena, "%s/%ju", folder, (uintmax_t)archive.st_ino),
			LARGEST_LIST, &list);
	if (result == 0)
		result = make_files(&arena, &list, argv[argc - 1]);
	else if (result == -ENOENT)
		result = 0;
	if (result < 0) {
		fprintf(stderr, "tar: number the open files: %s\n", strerror(-result));
		return 1;
	}
	setenv("PATH", search_path, true);
	execvp("tar", string_list_vector(&arena, &arguments));
	fprintf(stderr, "tar: Cannot exec: %s\n", strerror(errno));
	return 1;
}
