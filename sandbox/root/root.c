#include "sandbox/root/root.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/file.h>

#include "base/file.h"
#include "runtime/state/container.h"
#include "runtime/state/pool_folders.h"
#include "sandbox/root/layout.h"

#define CACHE_NAME ".sandbox-roots"
#define DRAFT_NAME "draft"
#define LAYOUT_VERSION 1
/* With more trees than this in the cache, those that nothing uses are removed. */
#define KEPT_TREES 16

/* The source is hashed apart, as a hostile one could choose its layout's hash. */
static const char *layout_name(struct arena *arena, const char *source,
			       const struct root_layout *layout)
{
	auto_buffer struct buffer text = {};

	for_each(entry, layout->entries) {
		const uint64_t numbers[] = {entry->kind, entry->stamp};
		buffer_add(&text, numbers, sizeof(numbers));
		buffer_add(&text, entry->path, strlen(entry->path) + 1);
		buffer_add_text(&text, entry->value ?: "");
	}
	return arena_printf(arena, "%d-%016" PRIx64 "-%016" PRIx64, LAYOUT_VERSION,
			    text_hash(source, strlen(source)), text_hash(text.bytes, text.size));
}

static int make_draft(int cache, const struct root_layout *layout, struct error *err)
{
	int result = remove_tree_at(cache, DRAFT_NAME);

	if (result == 0)
		result = or_errno(mkdirat(cache, DRAFT_NAME, 0755));
	auto_close int tree =
		result < 0 ? result : open_at(cache, DRAFT_NAME, O_PATH | O_DIRECTORY);
	if (tree < 0)
		return fail(err, tree, "make the sandbox's root");
	return root_layout_write(tree, layout, err);
}

/* When in doubt, it is. */
static bool is_some_containers_root(const char *state_root, const char *name)
{
	auto_arena struct arena arena = {};
	struct error ignored;
	string_list ids = {};

	if (container_list(&arena, state_root, &ids, &ignored) < 0)
		return true;
	for_each(id, ids) {
		auto_container struct container container = NO_CONTAINER;
		if (container_open(&arena, state_root, *id, UNLOCKED, &container, &ignored) == 0 &&
		    container.record.rootfs && text_is(path_last(container.record.rootfs), name))
			return true;
	}
	return false;
}

static bool is_in_use(struct arena *arena, const char *state_root, const char *name)
{
	const char *pools = arena_printf(arena, "%s/" POOLS_FOLDER, state_root);
	struct error ignored;
	string_list names = {};
	bool used = container_list(arena, pools, &names, &ignored) < 0;

	for_each(pool, names)
		used |= is_some_containers_root(
			arena_printf(arena, "%s/%s/" POOL_READY_FOLDER, pools, *pool), name);
	return used || is_some_containers_root(state_root, name);
}

static void prune(struct arena *arena, const char *state_root, int cache)
{
	auto_closedir DIR *listing = open_listing(cache, ".");
	string_list names = {};

	for (struct dirent *entry; listing && (entry = next_entry(listing));)
		*array_push(arena, &names) = arena_string(arena, entry->d_name);
	if (names.count <= KEPT_TREES)
		return;
	for_each(name, names) {
		auto_close int tree = open_at(cache, *name, O_RDONLY | O_DIRECTORY);
		/* Renamed first, so that a tree is whole for as long as it has its name. */
		if (tree >= 0 && flock(tree, LOCK_EX | LOCK_NB) == 0 &&
		    !is_in_use(arena, state_root, *name) &&
		    renameat(cache, *name, cache, DRAFT_NAME) == 0)
			remove_tree_at(cache, DRAFT_NAME);
	}
}

/* The state root may be in /tmp, where another user could have put a link or a folder first. */
static int lock_own_folder(const char *path, int lock)
{
	auto_close int folder = open_at(AT_FDCWD, path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
	struct stat about;

	if (folder < 0)
		return folder;
	if (flock(folder, lock) < 0 || fstat(folder, &about) < 0)
		return or_errno(-1);
	if (about.st_uid != geteuid())
		return -EPERM;
	return about.st_nlink ? take_fd(&folder) : -ENOENT;
}

static int add_to_cache(struct arena *arena, const char *state_root,
			const struct root_layout *layout, struct sandbox_root *root,
			struct error *err)
{
	const char *path = arena_printf(arena, "%s/" CACHE_NAME, state_root);
	int result = make_directories(path, 0700);
	auto_close int cache = result < 0 ? result : lock_own_folder(path, LOCK_EX);

	if (cache < 0)
		return fail(err, cache, "open %s", path);
	if (access(root->path, F_OK) < 0) {
		prune(arena, state_root, cache);
		result = make_draft(cache, layout, err);
		if (result == 0 && renameat(cache, DRAFT_NAME, AT_FDCWD, root->path) < 0)
			result = fail(err, -errno, "make %s", root->path);
	}
	if (result < 0)
		remove_tree_at(cache, DRAFT_NAME);
	else
		root->lock = lock_own_folder(root->path, LOCK_SH);
	return result;
}

int sandbox_root_open(struct arena *arena, const char *state_root, const char *rootfs,
		      const char *account, const mount_point_list *points,
		      struct sandbox_root *root, struct error *err)
{
	struct root_layout layout = {};

	if (root_layout_make(arena, rootfs, account, points, &layout, err) < 0)
		return err->code;
	root->binds = layout.binds;
	root->path = arena_printf(arena, "%s/" CACHE_NAME "/%s", state_root,
				  layout_name(arena, rootfs ?: "", &layout));
	root->lock = lock_own_folder(root->path, LOCK_SH);
	if (root->lock == -ENOENT && add_to_cache(arena, state_root, &layout, root, err) < 0)
		return err->code;
	return root->lock < 0 ? fail(err, root->lock, "open %s", root->path) : 0;
}
