/* Clears away the members that are dead, damaged or half made. */
#pragma once

#include "sandbox/pool/store.h"

/*
 * For the process that fills; `store` is the pool's lock, shared. Of the ready members it looks at
 * the next few, and at all of them only once one is known to be unsound.
 */
void pool_sweep(const struct pool *pool, int store);

/* Needs the pool's lock. Has the next sweep look at every member. */
void pool_note_unsound(const struct pool *pool);
