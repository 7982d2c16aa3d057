/* The life of the shim's own process, from its socket to its exit. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

extern struct shim {
	/* containerd's; one shim serves one. */
	const char *namespace;
	/* containerd's ttrpc socket. With none, events go nowhere. */
	const char *events_address;
	const char *socket_path;
	bool is_shut_down;
} shim;

/* Detaches from the caller, whose working directory is a bundle, and serves until it is done. */
int daemon_run(int listener, struct error *err);

/* Gives up the socket, and takes no new task. Shutdown does this when no task is left. */
void daemon_shut_down(void);

/*
 * For after something long-lived was freed: the allocator alone would keep all that the busiest
 * moment has used. A burst of calls costs one pass over the heap.
 */
void heap_trim_soon(void);
