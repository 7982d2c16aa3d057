/* A pool's members: frozen containers that nobody has used, each on one of its shelves. */
#pragma once

#include "sandbox/pool/store.h"

/*
 * Restores one on the warming shelf, and returns it frozen and locked. `store` is the pool's lock,
 * and is left shared. With `may_renew`, an image that is stale, or that CRIU refuses, is made
 * again.
 */
int member_make(const struct pool *pool, int store, bool may_renew, struct container *member,
		struct error *err);

/* Puts one that was just made on the ready shelf. */
int member_shelve(const struct pool *pool, struct container *member, struct error *err);

/*
 * Locks one for the caller alone. -EINVAL if its record is missing or damaged. It also fails if it
 * has gone, or is locked and `waits` is not set.
 */
int member_take(const struct pool *pool, const char *shelf, const char *id, bool waits,
		struct container *member);

/* Whether it is frozen, and all its processes would go on after a thaw. */
bool member_is_sound(const struct container *member);

/* The same without a lock, and so also false of one that is being claimed. */
bool member_looks_sound(const char *shelf, const char *id);

/* Needs the pool's exclusive lock. */
int members_destroy(const struct pool *pool, struct error *err);

/* Restores several at once, until the pool is full. */
int pool_fill(const struct pool *pool, struct error *err);
/* The same for one that has the store open, and holds its POOL_FILLING_LOCK as `lock`. */
int pool_fill_locked(const struct pool *pool, int store, int lock, struct error *err);
/* The same in the background. It cannot fail the caller: the next claim or status tries again. */
void pool_start_refill(const struct pool *pool, bool saw_unsound);
