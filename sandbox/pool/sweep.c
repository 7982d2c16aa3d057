#include "sandbox/pool/sweep.h"

#include <sys/file.h>

#include "base/file.h"
#include "sandbox/pool/member.h"
#include "sandbox/pool/shelf.h"

/* Beside the shelves: a mark, and the position on the ready shelf where the last sweep stopped. */
#define UNSOUND_MARK "unsound"
#define POSITION_FILE "swept-to"
#define MEMBERS_PER_SWEEP 2

void pool_note_unsound(const struct pool *pool)
{
	auto_close int mark = open_at(AT_FDCWD, pool_shelf(pool, UNSOUND_MARK), O_WRONLY | O_CREAT);
}

/* Returns whether it has gone. The look takes no lock, or a claim would pass a sound one over. */
static bool sweep_member(const struct pool *pool, const char *shelf, const char *id)
{
	auto_container struct container member = NO_CONTAINER;
	struct error ignored;

	if (member_looks_sound(shelf, id))
		return false;
	int taken = member_take(pool, shelf, id, false, &member);
	if (taken == -EINVAL)
		return container_delete(shelf, id, true, &ignored) == 0;
	return taken == 0 && !member_is_sound(&member) && container_destroy(&member, &ignored) == 0;
}

static bool sweep_next_few(const struct pool *pool, const char *shelf)
{
	auto_close int file = open_at(AT_FDCWD, pool_shelf(pool, POSITION_FILE), O_RDWR | O_CREAT);
	int64_t position;
	bool has_swept = false;

	if (pread(file, &position, sizeof(position), 0) != sizeof(position))
		position = 0;
	const string_list ids = shelf_read(pool->arena, shelf, &position, MEMBERS_PER_SWEEP);
	if (ids.count < MEMBERS_PER_SWEEP)
		position = 0;
	(void)!pwrite(file, &position, sizeof(position), 0);
	for_each(id, ids)
		has_swept |= sweep_member(pool, shelf, *id);
	return has_swept;
}

/* What has killed one member has often killed others. */
static void sweep_ready(const struct pool *pool)
{
	const char *shelf = pool_shelf(pool, POOL_READY_FOLDER);
	string_list ids = {};

	if (unlink(pool_shelf(pool, UNSOUND_MARK)) < 0 && !sweep_next_few(pool, shelf))
		return;
	container_list(pool->arena, shelf, &ids, &(struct error){});
	for_each(id, ids)
		sweep_member(pool, shelf, *id);
}

static bool is_unrecorded(const char *path)
{
	auto_close int folder = open_at(AT_FDCWD, path, O_PATH | O_DIRECTORY);

	return folder == -ENOTDIR || (folder >= 0 && record_is_missing(folder));
}

/* Each maker holds the pool's lock, shared. This neither waits for them, nor keeps one waiting. */
static bool makers_have_ended(int store)
{
	bool have_ended = flock(store, LOCK_EX | LOCK_NB) == 0;

	/* Even a change that is refused lets go of the lock. */
	TEMP_FAILURE_RETRY(flock(store, LOCK_SH));
	return have_ended;
}

/* A maker locks a member before it records it. What has no record may yet be a live maker's. */
static void sweep_warming(const struct pool *pool, int store)
{
	const char *shelf = pool_shelf(pool, POOL_WARMING_FOLDER);
	auto_closedir DIR *listing = open_listing(AT_FDCWD, shelf);
	string_list unrecorded = {};

	for (struct dirent *entry; listing && (entry = next_entry(listing));) {
		const char *id = arena_string(pool->arena, entry->d_name);
		const char *path = arena_printf(pool->arena, "%s/%s", shelf, id);
		auto_container struct container member = NO_CONTAINER;

		if (is_unrecorded(path))
			*array_push(pool->arena, &unrecorded) = path;
		else if (member_take(pool, shelf, id, false, &member) == 0)
			container_destroy(&member, &(struct error){});
	}
	if (!unrecorded.count || !makers_have_ended(store))
		return;
	for_each(path, unrecorded)
		if (is_unrecorded(*path))
			remove_tree_at(AT_FDCWD, *path);
}

void pool_sweep(const struct pool *pool, int store)
{
	sweep_ready(pool);
	sweep_warming(pool, store);
}
