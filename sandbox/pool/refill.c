/* Fills a pool in the background. */

#include <sys/file.h>

#include "base/detach.h"
#include "base/file.h"
#include "sandbox/pool/member.h"
#include "sandbox/pool/sweep.h"

/* So that the claimer's first call has the processors, and the kernel's locks, to itself. */
#define HEAD_START_US 30000

/* The one that fills may have just counted, so another has to follow it, but only one. */
static void refill(struct pool pool, bool saw_unsound)
{
	auto_close int store = pool_lock(&pool, LOCK_SH, &(struct error){});

	if (store < 0)
		return;
	if (saw_unsound)
		pool_note_unsound(&pool);
	auto_close int waiting = pool_lock_file(store, POOL_WAITING_LOCK, LOCK_EX | LOCK_NB);
	if (waiting < 0)
		return;
	usleep(HEAD_START_US);
	auto_close int filling = pool_lock_file(store, POOL_FILLING_LOCK, LOCK_EX);
	close_fd(&waiting);
	pool.progress = NULL;
	pool.terminal = 0;
	pool.yields = true;
	if (filling >= 0)
		pool_fill_locked(&pool, store, filling, &(struct error){});
}

/* That one has yet to count. This spares the claims of a burst a fork each. */
static bool a_refill_waits(const struct pool *pool)
{
	auto_close int lock = open_at(AT_FDCWD, pool_store_path(pool, POOL_WAITING_LOCK), O_RDONLY);
	int result = lock < 0 ? lock : or_errno(flock(lock, LOCK_SH | LOCK_NB));

	/* A worker of another thread may hold a copy for a moment, so closing is not enough. */
	if (result == 0)
		flock(lock, LOCK_UN);
	return result == -EWOULDBLOCK;
}

void pool_start_refill(const struct pool *pool, bool saw_unsound)
{
	const char *name = "runcage-refill";

	if (!saw_unsound && a_refill_waits(pool))
		return;
	int result = pool->ends_soon ? detach_fork_child(name) : detach_fork(name, -1);
	if (result < 0)
		warning("start the refill: %s", strerror(-result));
	if (result != 0)
		return;
	if (detach_let_go(NULL, 0) == 0)
		refill(*pool, saw_unsound);
	_exit(0);
}
