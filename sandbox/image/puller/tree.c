#include "sandbox/image/puller/tree.h"

#include <search.h>
#include <stdio.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"

#define MAX_LINKS 40

int tree_count(struct tree *tree, uint64_t bytes)
{
	if (bytes > tree->allowance || tree->size + bytes + FILE_COST > tree->allowance)
		return -EFBIG;
	tree->size += bytes + FILE_COST;
	return ++tree->files > MAX_FILES ? -EMLINK : 0;
}

static size_t depth_of(const char *path)
{
	size_t depth = 0;

	for (; *path; path++)
		depth += *path == '/';
	return depth;
}

int tree_leave(struct tree *tree)
{
	int result = *tree->folder ? or_errno(utimensat(AT_FDCWD, ".", tree->times, 0)) : 0;

	*tree->asked = *tree->folder = '\0';
	return result;
}

static int change_folder(struct tree *tree, const char *path)
{
	struct stat about;
	int result = tree_leave(tree);

	if (result < 0 || chdir(path) < 0 || stat(".", &about) < 0)
		return result ?: or_errno(-1);
	if (!getcwd(tree->folder, PATH_MAX) || depth_of(tree->folder) >= MAX_DEPTH) {
		*tree->folder = '\0';
		return -ENAMETOOLONG;
	}
	tree->times[0] = about.st_atim;
	tree->times[1] = about.st_mtim;
	return 0;
}

/* One name at a time, making those that are missing, also where a dangling link points. */
static int make_folders(struct tree *tree, char *path, int *links)
{
	int result = *path == '/' ? change_folder(tree, "/") : 0;

	for (const char *name; result == 0 && (name = strsep(&path, "/"));) {
		char target[PATH_MAX] = "";

		if (!*name)
			continue;
		if (readlinkat(AT_FDCWD, name, target, sizeof(target) - 1) > 0) {
			result = ++*links > MAX_LINKS ? -ELOOP : make_folders(tree, target, links);
			continue;
		}
		if (errno == ENOENT)
			result = tree_count(tree, 0) ?: or_errno(mkdirat(AT_FDCWD, name, 0755));
		result = result ?: change_folder(tree, name);
	}
	return result;
}

int tree_enter(struct tree *tree, const char *path, bool makes)
{
	char copy[PATH_MAX];

	if (text_is(path, tree->asked))
		return 0;
	if (snprintf(copy, sizeof(copy), "%s", path) >= (int)sizeof(copy))
		return -ENAMETOOLONG;
	int result = change_folder(tree, path);
	if (result == -ENOENT && makes)
		result = make_folders(tree, copy, &(int){0});
	if (result == 0)
		memcpy(tree->asked, path, strlen(path) + 1);
	return result;
}

static int compare_hashes(const void *one, const void *other)
{
	return (one > other) - (one < other);
}

/* Two paths with one hash only spoil the image that was built to have them. */
static uint64_t hash_step(uint64_t folder, const char *name, size_t length)
{
	const uint64_t both[] = {folder, text_hash(name, length)};

	return text_hash(both, sizeof(both));
}

static uint64_t hash_of(const struct tree *tree, const char *name)
{
	uint64_t hash = 0;

	for (const char *at = tree->folder; *at++ && *at; at += strcspn(at, "/"))
		hash = hash_step(hash, at, strcspn(at, "/"));
	return text_is(name, ".") ? hash : hash_step(hash, name, strlen(name));
}

static void *as_key(uint64_t hash)
{
	return (void *)(uintptr_t)hash; /* NOLINT(performance-no-int-to-ptr) */
}

/* Returns whether it is new. */
static bool add_hash(void **set, uint64_t hash)
{
	if (tfind(as_key(hash), set, compare_hashes))
		return false;
	if (!tsearch(as_key(hash), set, compare_hashes))
		abort();
	return true;
}

bool tree_note_inode(struct tree *tree, const struct stat *file)
{
	return add_hash(&tree->counted, file->st_ino);
}

void tree_note_written(struct tree *tree, const char *name)
{
	add_hash(&tree->written, hash_of(tree, name));
}

static int prune(struct tree *tree, bool spares, int dir, const char *name, uint64_t hash);

static int prune_within(struct tree *tree, bool spares, int dir, const char *name, uint64_t hash)
{
	auto_closedir DIR *listing = open_listing(dir, name);
	struct stat about;

	if (!listing || fstat(dirfd(listing), &about) < 0)
		return or_errno(-1);
	for (struct dirent *entry; (entry = next_entry(listing));) {
		int result = prune(tree, spares, dirfd(listing), entry->d_name,
				   hash_step(hash, entry->d_name, strlen(entry->d_name)));
		if (result < 0)
			return result;
	}
	if (errno)
		return or_errno(-1);
	return or_errno(
		futimens(dirfd(listing), (struct timespec[]){about.st_atim, about.st_mtim}));
}

static int prune(struct tree *tree, bool spares, int dir, const char *name, uint64_t hash)
{
	bool stays = (spares && tfind(as_key(hash), &tree->written, compare_hashes)) ||
		     text_is(name, ".");
	struct stat about;

	if (++tree->visits > MAX_VISITS)
		return -EMLINK;
	if (fstatat(dir, name, &about, AT_SYMLINK_NOFOLLOW) < 0)
		return errno == ENOENT ? 0 : or_errno(-1);
	bool is_folder = S_ISDIR(about.st_mode);
	int result = is_folder ? prune_within(tree, spares, dir, name, hash) : 0;
	if (result == 0 && !stays)
		result = or_errno(unlinkat(dir, name, is_folder ? AT_REMOVEDIR : 0));
	return result == -ENOTEMPTY ? 0 : result;
}

int tree_remove(struct tree *tree, const char *name)
{
	/* The way to the working folder may have led through it. */
	*tree->asked = '\0';
	return prune(tree, false, AT_FDCWD, name, 0);
}

int tree_remove_lower(struct tree *tree, const char *name)
{
	*tree->asked = '\0';
	return prune(tree, true, AT_FDCWD, name, hash_of(tree, name));
}
