#include "sandbox/snapshot/store.h"

#include <inttypes.h>
#include <sys/file.h>

#include "base/file.h"
#include "base/path.h"
#include "sandbox/storage/disk.h"
#include "sandbox/storage/home.h"
#include "sandbox/storage/store.h"

#define SNAPSHOTS "snapshots"
/* A link to a pool's store, which counts for as long as that has a link back. */
#define PIN_PREFIX "pool-"
#define PIN_IN_POOL "snapshot"
/* Of an ordinary user's disk, which is a tree that the workload has made. */
#define DEEPEST_COUNTED 64

int snapshot_locate(struct arena *arena, const char *name, const char **path, struct error *err)
{
	if (container_check_id(name, err) < 0)
		return fail_within(err, "a snapshot is named like a container");
	if (store_locate(arena, SNAPSHOTS, path, err) < 0)
		return err->code;
	*path = path_absolute(arena, path_resolve(arena, *path) ?: *path, name);
	return 0;
}

const char *snapshot_part(struct arena *arena, const char *path, const char *part)
{
	const char *whole = path_absolute(arena, path, part);

	return access(whole, F_OK) == 0 ? whole : NULL;
}

/* Whoever had the lock before may have removed the folder. */
static int lock_folder(const char *path, int operation)
{
	auto_close int folder = open_at(AT_FDCWD, path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);

	if (folder < 0 || TEMP_FAILURE_RETRY(flock(folder, operation)) < 0)
		return folder < 0 ? folder : or_errno(-1);
	return is_open_on(folder, path) ? take_fd(&folder) : -ENOENT;
}

static bool is_unfinished(int folder)
{
	return faccessat(folder, SAVED_SESSION_FILE, F_OK, 0) < 0 && errno == ENOENT;
}

static int remove_folder(const char *path, struct error *err)
{
	return leases_return(&(string_list){&path, 1}, err);
}

void snapshot_remove_unfinished(struct arena *arena, const char *path, int operation)
{
	auto_close int folder =
		snapshot_part(arena, path, SAVED_SESSION_FILE) ? -1 : lock_folder(path, operation);

	if (folder >= 0 && is_unfinished(folder))
		remove_folder(path, &(struct error){});
}

int snapshot_lock(struct arena *arena, const char *name, int operation, const char **path,
		  struct error *err)
{
	if (snapshot_locate(arena, name, path, err) < 0)
		return err->code;
	snapshot_remove_unfinished(arena, *path, LOCK_EX | LOCK_NB);
	auto_close int folder = lock_folder(*path, operation);
	if (folder == -ENOENT || (folder >= 0 && is_unfinished(folder)))
		return fail_saying(err, -ENOENT, "snapshot %s does not exist", name);
	return folder < 0 ? fail(err, folder, "open snapshot %s", name) : take_fd(&folder);
}

static int fail_taken(const char *name, struct error *err)
{
	return fail_saying(err, -EEXIST, "snapshot %s already exists", name);
}

int snapshot_check_unused(struct arena *arena, const char *name, struct error *err)
{
	const char *path = NULL;

	if (snapshot_locate(arena, name, &path, err) < 0)
		return err->code;
	return snapshot_part(arena, path, SAVED_SESSION_FILE) ? fail_taken(name, err) : 0;
}

static int list_whole(struct arena *arena, const char **store, string_list *names,
		      struct error *err)
{
	string_list folders;

	*names = (string_list){};
	if (store_locate(arena, SNAPSHOTS, store, err) < 0 ||
	    container_list(arena, *store, &folders, err) < 0)
		return err->code;
	for_each(name, folders) {
		const char *path = path_absolute(arena, *store, *name);
		snapshot_remove_unfinished(arena, path, LOCK_EX | LOCK_NB);
		if (snapshot_part(arena, path, SAVED_SESSION_FILE))
			*array_push(arena, names) = *name;
	}
	return 0;
}

int snapshot_make_folder(struct arena *arena, const char *name, const char **path,
			 struct error *err)
{
	const char *store = NULL;
	int folder = -ENOENT;

	if (list_whole(arena, &store, &(string_list){}, err) < 0 ||
	    store_folder(arena, SNAPSHOTS, &store, err) < 0)
		return err->code;
	*path = path_absolute(arena, store, name);
	/* Until it is locked, another command can take it for what a killed one has left. */
	for (int tries = 0; folder == -ENOENT && tries < 3; tries++)
		folder = or_errno(mkdir(*path, 0700)) ?: lock_folder(*path, LOCK_EX);
	if (folder == -EEXIST)
		return fail_taken(name, err);
	return folder < 0 ? fail(err, folder, "make %s", *path) : folder;
}

static uint64_t room_taken(int dir, const char *name, int depth)
{
	struct stat about;

	if (fstatat(dir, name, &about, AT_SYMLINK_NOFOLLOW) < 0)
		return 0;
	uint64_t bytes = (uint64_t)about.st_blocks * 512;
	auto_closedir DIR *listing =
		S_ISDIR(about.st_mode) && depth < DEEPEST_COUNTED ? open_listing(dir, name) : NULL;
	for (struct dirent *entry; listing && (entry = next_entry(listing));)
		bytes += room_taken(dirfd(listing), entry->d_name, depth + 1);
	return bytes;
}

int snapshots_list(struct arena *arena, snapshot_list *list, struct error *err)
{
	const char *store = NULL;
	string_list names;

	*list = (snapshot_list){};
	if (list_whole(arena, &store, &names, err) < 0)
		return err->code;
	homes_sweep();
	for_each(name, names) {
		const char *path = path_absolute(arena, store, *name);
		struct disk_facts disk = {};
		struct saved_session saved;
		struct error failure;

		if (saved_session_read(arena, path, &saved, &failure) < 0) {
			if (failure.code != -ENOENT)
				warning("snapshot %s: %s", *name, failure.message);
			continue;
		}
		disk_describe(arena, path_absolute(arena, path, DISK_NAME), &disk, &failure);
		*array_push(arena, list) = (struct snapshot_summary){
			*name,
			saved.id,
			saved.created,
			disk.image_name,
			snapshot_part(arena, path, SNAPSHOT_MEMORY) != NULL,
			room_taken(AT_FDCWD, path, 0),
		};
	}
	return 0;
}

int snapshot_pin(struct arena *arena, const char *name, const char *pool_store, struct error *err)
{
	const char *path = NULL, *back = path_absolute(arena, pool_store, PIN_IN_POOL);
	const char *pin = arena_printf(arena, PIN_PREFIX "%016" PRIx64,
				       text_hash(pool_store, strlen(pool_store)));
	auto_close int folder = snapshot_lock(arena, name, LOCK_SH, &path, err);

	if (folder < 0)
		return folder;
	if (!is_open_on(folder, back))
		unlink(back);
	if ((symlink(path, back) < 0 && errno != EEXIST) ||
	    (symlinkat(pool_store, folder, pin) < 0 && errno != EEXIST) || fsync(folder) < 0)
		return fail(err, -errno, "keep snapshot %s", name);
	return 0;
}

static int check_unpinned(struct arena *arena, int folder, const char *path, struct error *err)
{
	auto_closedir DIR *listing = open_listing(folder, ".");

	for (struct dirent *entry; listing && (entry = next_entry(listing));) {
		const char *pool =
			text_after(entry->d_name, PIN_PREFIX)
				? path_resolve(arena, path_absolute(arena, path, entry->d_name))
				: NULL;
		if (pool && is_open_on(folder, path_absolute(arena, pool, PIN_IN_POOL)))
			return fail_saying(err, -EBUSY,
					   "snapshot %s is in use by pool %s; delete that first",
					   path_last(path), path_last(pool));
	}
	return 0;
}

int snapshot_delete(struct arena *arena, const char *name, struct error *err)
{
	const char *path = NULL;
	auto_close int folder = snapshot_lock(arena, name, LOCK_EX, &path, err);

	if (folder < 0 || check_unpinned(arena, folder, path, err) < 0)
		return err->code;
	/* Synced, or a power cut could leave it with only some of its files. */
	if (unlinkat(folder, SAVED_SESSION_FILE, 0) < 0 || fsync(folder) < 0)
		return fail(err, -errno, "delete snapshot %s", name);
	return remove_folder(path, err);
}
