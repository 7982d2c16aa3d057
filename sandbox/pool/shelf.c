#include "sandbox/pool/shelf.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "runtime/state/container.h"

int shelf_count(const char *shelf, uint32_t *count, struct error *err)
{
	auto_arena struct arena arena = {};
	struct stat about;
	string_list ids;

	/* Each folder in it links back to it, on all but a few file systems. Those say 1. */
	if (stat(shelf, &about) == 0 && about.st_nlink >= 2) {
		*count = about.st_nlink - 2;
		return 0;
	}
	if (container_list(&arena, shelf, &ids, err) < 0)
		return err->code;
	*count = ids.count;
	return 0;
}

/* readdir() would have the kernel list hundreds at once. */
string_list shelf_read(struct arena *arena, const char *shelf, int64_t *position, size_t most)
{
	auto_close int folder = open_at(AT_FDCWD, shelf, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
	_Alignas(struct dirent64) char entries[2 * sizeof(struct dirent64)];
	string_list ids = {};
	ssize_t size;

	if (folder < 0 || (*position && lseek(folder, *position, SEEK_SET) < 0))
		return ids;
	while (ids.count < most && (size = getdents64(folder, entries, sizeof(entries))) > 0) {
		for (ssize_t at = 0; at < size && ids.count < most;) {
			const struct dirent64 *entry = (const void *)(entries + at);
			if (entry->d_name[0] != '.')
				*array_push(arena, &ids) = arena_string(arena, entry->d_name);
			*position = entry->d_off;
			at += entry->d_reclen;
		}
	}
	return ids;
}
