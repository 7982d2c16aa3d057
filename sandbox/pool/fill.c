/* Brings a pool up to its size: one process counts, and a worker restores each member. */

#include <poll.h>
#include <sched.h>
#include <sys/file.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/worker.h"
#include "sandbox/pool/member.h"
#include "sandbox/pool/shelf.h"
#include "sandbox/pool/sweep.h"

/* A restore also waits for the kernel, so two are of use on one processor. */
#define MIN_WORKERS 2
#define MAX_WORKERS 32
/* While there is a worker to spare, since a claim does not say that it has made room. */
#define COUNT_EVERY_MS 10
/* Each step of a restore has a deadline of its own, but for the copy of a disk. */
#define RESTORE_WITHIN_MS 3600000

struct filling {
	const struct pool *pool;
	int store, lock;
	struct worker workers[MAX_WORKERS];
	int64_t deadlines[MAX_WORKERS];
	size_t busy, limit;
	uint32_t size;
	/* Since the last sweep. */
	bool has_news;
	/* Then no other is started, until a member has been made with none beside it. */
	bool worker_has_failed;
};

struct order_for_worker {
	const struct pool *pool;
	int store;
};

static size_t worker_limit(void)
{
	cpu_set_t cpus;

	/* It fails where there are too many for a cpu_set_t. */
	if (sched_getaffinity(0, sizeof(cpus), &cpus) < 0)
		return MAX_WORKERS;
	return MIN(MAX(CPU_COUNT(&cpus), MIN_WORKERS), MAX_WORKERS);
}

/* One byte says that the member is ready. */
static void be_worker(void *context, int parent)
{
	const struct order_for_worker *order = context;
	struct container member = NO_CONTAINER;
	struct error ignored;
	int result = member_make(order->pool, order->store, false, &member, &ignored)
			     ?: member_shelve(order->pool, &member, &ignored);

	container_close(&member);
	if (result == 0)
		write_all(parent, "", 1);
}

/* It keeps the filling lock too, so that none can count while it may still add a member. */
static int start_worker(struct filling *filling, const struct pool *pool, struct error *err)
{
	/* A lock of its own, on the same folder even if the name is another pool's by now. */
	auto_close int store = open_at(filling->store, ".", O_RDONLY | O_DIRECTORY);
	struct order_for_worker order = {pool, store};
	const struct job job = {be_worker, &order, {{store, filling->lock}, 2}};

	if (store < 0)
		return fail(err, store, "lock pool %s", pool->name);
	if (worker_start(&job, &filling->workers[filling->busy], err) < 0)
		return err->code;
	filling->deadlines[filling->busy++] = clock_now_ms() + RESTORE_WITHIN_MS;
	return 0;
}

static void await_workers(struct filling *filling, int64_t deadline)
{
	struct pollfd watched[MAX_WORKERS];
	char done;

	for (size_t i = 0; i < filling->busy; i++) {
		watched[i] = (struct pollfd){filling->workers[i].socket, POLLIN};
		deadline = MIN(deadline, filling->deadlines[i]);
	}
	poll(watched, filling->busy, clock_timeout(deadline));
	for (size_t i = filling->busy; i-- > 0;) {
		if (!watched[i].revents && clock_now_ms() < filling->deadlines[i])
			continue;
		if (watched[i].revents && read(watched[i].fd, &done, 1) == 1)
			unlinkat(filling->store, POOL_FAILURE, 0);
		else
			filling->worker_has_failed = true;
		worker_dismiss(&filling->workers[i]);
		filling->busy--;
		filling->workers[i] = filling->workers[filling->busy];
		filling->deadlines[i] = filling->deadlines[filling->busy];
		filling->has_news = true;
	}
}

static bool has_room(const struct filling *filling, uint32_t ready)
{
	/* A member that is on the shelf before its worker has said so counts twice, never less. */
	return !filling->worker_has_failed && filling->busy < filling->limit &&
	       ready + filling->busy < filling->size;
}

/* Until a worker has ended, or a claim has made room for another. */
static void await_news(struct filling *filling, const char *shelf)
{
	uint32_t ready;

	while (filling->busy && !filling->has_news) {
		if (shelf_count(shelf, &ready, &(struct error){}) == 0 && has_room(filling, ready))
			return;
		await_workers(filling,
			      has_room(filling, 0) ? clock_now_ms() + COUNT_EVERY_MS : NO_DEADLINE);
	}
}

/* Only this may warm the pool up again, which costs it every member, or give up. */
static int add_member_alone(struct filling *filling, const struct pool *pool, struct error *err)
{
	auto_container struct container member = NO_CONTAINER;

	filling->worker_has_failed = false;
	filling->has_news = true;
	return member_make(pool, filling->store, true, &member, err)
		       ?: member_shelve(pool, &member, err);
}

/* Returns 1 once the pool is full. Leaves the pool's lock shared. */
static int start_what_is_missing(struct filling *filling, struct error *err)
{
	auto_arena struct arena arena = {};
	struct pool_definition definition;
	struct pool pool = *filling->pool;
	uint32_t ready;

	pool.arena = &arena;
	pool_lock_behind_renewal(filling->store);
	if (pool_read_definition(&pool, filling->store, &definition, err) < 0)
		return err->code;
	if (filling->has_news)
		pool_sweep(&pool, filling->store);
	if (shelf_count(pool_shelf(&pool, POOL_READY_FOLDER), &ready, err) < 0)
		return err->code;
	if (filling->has_news)
		pool_report(&pool,
			    arena_printf(&arena, "%u of %u members ready", ready, definition.size));
	filling->has_news = false;
	filling->size = definition.size;
	if (!filling->busy && ready >= definition.size)
		return 1;
	if (!filling->busy && filling->worker_has_failed)
		return add_member_alone(filling, &pool, err);
	while (has_room(filling, ready))
		filling->worker_has_failed = start_worker(filling, &pool, err) < 0;
	return 0;
}

int pool_fill_locked(const struct pool *pool, int store, int lock, struct error *err)
{
	struct filling filling = {pool, store, lock, .limit = worker_limit(), .has_news = true};
	const char *shelf = pool_shelf(pool, POOL_READY_FOLDER);
	int result;

	while ((result = start_what_is_missing(&filling, err)) == 0) {
		/* For a delete. */
		flock(store, LOCK_UN);
		await_news(&filling, shelf);
	}
	while (filling.busy)
		await_workers(&filling, NO_DEADLINE);
	if (result < 0)
		replace_file_at(store, POOL_FAILURE, err->message, strlen(err->message), 0600);
	else
		unlinkat(store, POOL_FAILURE, 0);
	flock(store, LOCK_UN);
	return MIN(result, 0);
}

int pool_fill(const struct pool *pool, struct error *err)
{
	auto_close int store = pool_lock(pool, 0, err);

	if (store < 0)
		return store;
	auto_close int lock = pool_lock_file(store, POOL_FILLING_LOCK, LOCK_EX);
	return lock < 0 ? fail(err, lock, "fill pool %s", pool->name)
			: pool_fill_locked(pool, store, lock, err);
}
