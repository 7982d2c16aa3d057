/* Brings a pool back to its size. */

#include <sys/file.h>
#include <sys/wait.h>

#include "base/detach.h"
#include "base/file.h"
#include "sandbox/pool/member.h"

/* In the store: held by the one process that fills, and by the one that is next. */
#define FILLING_LOCK "filling.lock"
#define WAITING_LOCK "waiting.lock"
/* So that CRIU does not take the processor from the claimer's first call. */
#define HEAD_START_US 30000

static int take_lock(const struct pool *pool, const char *name, int operation)
{
	/* Under the pool's lock, or the file could appear in a folder that is being removed. */
	auto_close int store = pool_lock(pool, LOCK_SH, &(struct error){});
	auto_close int lock = store < 0 ? store : open_at(store, name, O_RDONLY | O_CREAT);

	close_fd(&store);
	return lock < 0 ? lock : or_errno(TEMP_FAILURE_RETRY(flock(lock, operation))) ?: take_fd(&lock);
}

/* A member on this shelf has a record only once its maker holds its lock. */
static void sweep_warming(const struct pool *pool)
{
	const char *shelf = pool_shelf(pool, POOL_WARMING_FOLDER);
	string_list ids = {};
	struct error ignored;

	container_list(pool->arena, shelf, &ids, &ignored);
	for_each(id, ids) {
		auto_container struct container member = NO_CONTAINER;
		if (member_take(pool, shelf, *id, false, &member))
			container_destroy(&member, &ignored);
	}
}

/* What a maker leaves if it is killed before that. Each holds the pool's lock, shared. */
static void sweep_unrecorded(const struct pool *pool)
{
	auto_close int store = pool_lock(pool, LOCK_EX, &(struct error){});
	auto_closedir DIR *listing =
		store < 0 ? NULL : open_listing(AT_FDCWD, pool_shelf(pool, POOL_WARMING_FOLDER));

	for (struct dirent *entry; listing && (entry = next_entry(listing));) {
		auto_close int folder =
			open_at(dirfd(listing), entry->d_name, O_PATH | O_DIRECTORY);
		if (folder == -ENOTDIR || record_is_missing(folder))
			remove_tree_at(dirfd(listing), entry->d_name);
	}
}

/* Returns 1 once the pool is full. The lock is let go of in between, for a delete. */
static int add_member(const struct pool *lasting, struct error *err)
{
	auto_arena struct arena arena = {};
	auto_container struct container member = NO_CONTAINER;
	struct pool_definition definition;
	struct pool pool = *lasting;

	pool.arena = &arena;
	auto_close int store = pool_lock(&pool, LOCK_SH, err);
	if (store < 0 || pool_read_definition(&pool, store, &definition, err) < 0)
		return err->code;
	sweep_warming(&pool);
	uint32_t ready = members_count(&pool, pool_shelf(&pool, POOL_READY_FOLDER), true);
	pool_report(&pool, arena_printf(&arena, "%u of %u members ready", ready, definition.size));
	int result = ready >= definition.size ? 1
					      : member_make(&pool, store, &member, err)
							?: member_shelve(&pool, &member, err);
	if (result < 0)
		replace_file_at(store, POOL_FAILURE, err->message, strlen(err->message), 0600);
	else
		unlinkat(store, POOL_FAILURE, 0);
	return result;
}

static int fill_locked(const struct pool *pool, struct error *err)
{
	int result;

	while ((result = add_member(pool, err)) == 0)
		while (waitpid(-1, NULL, WNOHANG) > 0)
			continue;
	return result < 0 ? result : 0;
}

int pool_fill(const struct pool *pool, struct error *err)
{
	auto_close int filling = take_lock(pool, FILLING_LOCK, LOCK_EX);

	return filling < 0 ? fail(err, filling, "fill pool %s", pool->name)
			   : fill_locked(pool, err);
}

/* The one that fills may have just counted, so another has to follow it, but only one. */
static void refill(struct pool pool)
{
	auto_close int waiting = take_lock(&pool, WAITING_LOCK, LOCK_EX | LOCK_NB);

	if (waiting < 0)
		return;
	usleep(HEAD_START_US);
	auto_close int filling = take_lock(&pool, FILLING_LOCK, LOCK_EX);
	close_fd(&waiting);
	pool.progress = NULL;
	pool.terminal = 0;
	if (filling < 0)
		return;
	fill_locked(&pool, &(struct error){});
	/* The sweep waits for claims that restore their own members; the next refill must not. */
	close_fd(&filling);
	sweep_unrecorded(&pool);
}

void pool_start_refill(const struct pool *pool)
{
	const char *name = "runcage-refill";
	int result = pool->ends_soon ? detach_fork_child(name) : detach_fork(name, -1);

	if (result < 0)
		warning("start the refill: %s", strerror(-result));
	if (result != 0)
		return;
	if (detach_let_go(NULL, 0) == 0)
		refill(*pool);
	_exit(0);
}
