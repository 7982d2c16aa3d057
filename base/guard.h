/* The one death watch: runcage-guard, a copy of its parent that acts only if that one dies. */
#pragma once

#include "base/error.h"
#include "base/socket.h"

/*
 * Returns a pidfd, for process_dismiss(). Safe in a process with threads. The guard keeps the
 * descriptors in `kept`, or all if that is NULL, and runs `act` with every signal blocked.
 */
int guard_start(void (*act)(void *context), void *context, const struct fd_list *kept,
		struct error *err);
