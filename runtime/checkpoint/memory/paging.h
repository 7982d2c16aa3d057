/* The pager's work, for which it needs no privileges. */
#pragma once

#include "runtime/checkpoint/memory/table.h"

/*
 * `contents` has, for each region, the address at which its file of pages is mapped. Returns 0 once
 * no living process misses a page, or a negative errno.
 */
int paging_run(int socket, const struct memory_table *table, const uint64_t *contents);
