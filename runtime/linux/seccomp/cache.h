/* Keeps compiled filters on disk. Nothing here fails: at worst a filter is compiled again. */
#pragma once

#include "base/buffer.h"
#include "runtime/linux/seccomp/rules.h"

/* All that a program depends on, but for the library's own file. */
void filter_cache_key(const struct rule_set *set, struct buffer *key);

/* Fills the filter's instructions, if `folder` has them for exactly this key. */
bool filter_cache_get(struct arena *arena, const char *folder, const struct buffer *key,
		      struct syscall_filter *filter);

/* The entry holds for as long as the file `library` is unchanged. */
void filter_cache_put(struct arena *arena, const char *folder, const struct buffer *key,
		      const char *library, const struct syscall_filter *filter);
