/* Runs a function in other namespaces: in a child, which shares the caller's descriptors. */
#pragma once

#include "base/error.h"

/* `target` and `flags` are as for setns(). Returns what the function did. */
int run_in_namespaces(int target, int flags,
		      int (*function)(const void *context, struct error *err), const void *context,
		      struct error *err);
