/* A pool's files that outlast a reboot, and its lock. */
#pragma once

#include "runtime/state/pool_folders.h"
#include "sandbox/pool/pool.h"

#define POOL_VERSION 1
/* It is written last and removed first: a pool exists for as long as this does. */
#define POOL_DEFINITION "pool.json"
#define POOL_FAILURE "refill-failure"
/* Held by the one process that fills, and by the one that is next. */
#define POOL_FILLING_LOCK "filling.lock"
#define POOL_WAITING_LOCK "waiting.lock"

/* The folder that holds the stores of a state root: on disk, even if the root is in memory. */
const char *pool_stores(struct arena *arena, const char *root);
const char *pool_store_path(const struct pool *pool, const char *name);
/* The pool's folder in the state root, or a shelf in it. */
const char *pool_shelf(const struct pool *pool, const char *shelf);

/* Returns the store's folder, locked with flock()'s `operation` unless that is 0. */
int pool_lock(const struct pool *pool, int operation, struct error *err);

/* Returns one of the store's lock files, locked, or a negative errno. Leaves `store` unlocked. */
int pool_lock_file(int store, const char *name, int operation);

/*
 * flock() lets in every new reader, and the restores of a refill overlap. So whoever wants to renew
 * the image takes the exclusive lock with the first, and a refill the shared one with the second.
 */
void pool_lock_for_renewal(int store);
void pool_lock_behind_renewal(int store);

int pool_read_definition(const struct pool *pool, int store, struct pool_definition *definition,
			 struct error *err);
int pool_write_definition(const struct pool *pool, int store,
			  const struct pool_definition *definition, struct error *err);

void pool_report(const struct pool *pool, const char *text);
