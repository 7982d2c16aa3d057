/* Brings a pool back to its size. */
#pragma once

#include "sandbox/pool/store.h"

/* One member at a time, until the pool is full. */
int pool_fill(const struct pool *pool, struct error *err);

/* The same in the background. It cannot fail the caller: the next claim or status tries again. */
void pool_start_refill(const struct pool *pool);
