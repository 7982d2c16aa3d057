#include <limits.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "sandbox/workspace/workspace.h"

#define BLOCK_SIZE 512

const char *const entry_kind_names[ENTRY_KINDS] = {
	"file",	      "folder",	   "link",     "special",  "odd_name",
	"unreadable", "too_large", "too_deep", "too_many",
};

struct place {
	int folder;
	uint64_t mount;
	int depth;
};

static int list_entry(struct listing *listing, struct place outer, const char *path);

static int64_t moment_of(struct statx_timestamp time)
{
	return nanoseconds((struct timespec){time.tv_sec, time.tv_nsec});
}

/* Returns the folder's own kind, or ENTRY_KINDS if its entries stand for it. */
static enum entry_kind list_folder(struct listing *listing, struct place outer, const char *path)
{
	struct arena *arena = listing->arena;
	enum entry_kind kind = ENTRY_FOLDER;

	if (outer.depth > MAX_DEPTH)
		return ENTRY_TOO_DEEP;
	if (listing->entering)
		listing->entering(path);
	auto_close int folder =
		open_at(outer.folder, path_last(path), O_PATH | O_DIRECTORY | O_NOFOLLOW);
	auto_closedir DIR *names = folder < 0 ? NULL : open_listing(folder, ".");
	if (!names)
		return ENTRY_UNREADABLE;
	for (struct dirent *name; (name = next_entry(names)); kind = ENTRY_KINDS) {
		if (++listing->seen > (listing->most ?: MAX_ENTRIES))
			return ENTRY_TOO_MANY;
		list_entry(listing, (struct place){folder, outer.mount, outer.depth + 1},
			   text_is(path, ".") ? arena_string(arena, name->d_name)
					      : arena_printf(arena, "%s/%s", path, name->d_name));
	}
	return kind;
}

static int list_entry(struct listing *listing, struct place outer, const char *path)
{
	struct tree_entry entry = {path, ENTRY_FILE};
	struct statx about = {};
	int result = examine_at(outer.folder, path_last(path), &about);

	if (!*path_last(path))
		return -ENOENT;
	if (result == -ENOENT || (result == 0 && mount_of(&about) != outer.mount))
		return result ?: -EXDEV;
	if (!name_is_plain(path))
		entry.kind = ENTRY_ODD_NAME;
	else if (strlen(path) > MAX_PATH_BYTES)
		entry.kind = ENTRY_TOO_DEEP;
	else if (result < 0)
		entry.kind = ENTRY_UNREADABLE;
	else if (S_ISDIR(about.stx_mode))
		entry.kind = list_folder(listing, outer, path);
	else if (!S_ISREG(about.stx_mode))
		entry.kind = S_ISLNK(about.stx_mode) ? ENTRY_LINK : ENTRY_SPECIAL;
	entry.touched = moment_of(about.stx_ctime);
	if (entry.kind == ENTRY_FILE) {
		entry.is_executable = about.stx_mode & S_IXUSR;
		entry.has_other_names = about.stx_nlink > 1;
		entry.is_sparse = about.stx_size / BLOCK_SIZE > about.stx_blocks;
		entry.size = about.stx_size;
		entry.modified = moment_of(about.stx_mtime);
	}
	if (entry.kind != ENTRY_KINDS)
		*array_push(listing->arena, &listing->entries) = entry;
	return 0;
}

static int compare_paths(const void *one, const void *other)
{
	return strcmp(((const struct tree_entry *)one)->path,
		      ((const struct tree_entry *)other)->path);
}

int workspace_list(int top, const char *path, struct listing *listing)
{
	auto_close int folder = open_parent(top, path, false);
	entry_list *entries = &listing->entries;
	struct statx about;

	if (folder < 0 || examine_at(folder, "", &about) < 0)
		return folder < 0 ? folder : or_errno(-1);
	if (strlen(path) > MAX_PATH_BYTES + 1 + NAME_MAX || listing->depth > MAX_DEPTH + 1)
		return -ENAMETOOLONG;
	int result =
		list_entry(listing, (struct place){folder, mount_of(&about), listing->depth}, path);
	if (entries->count)
		qsort(entries->items, entries->count, sizeof(*entries->items), compare_paths);
	return result;
}
