/* A workload's standard streams, when they are not a terminal of its own. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

/* Opens /dev/null inside `root`, and refuses anything but the real device. */
int open_real_null(int root, int flags, struct error *err);

/* Swaps a stream that is the host's /dev/null for the container's, whose mode is its own affair. */
int streams_replace_null(int root, struct error *err);

/* Gives the pipes among `streams` to `uid`, who could not open /dev/stdout otherwise. */
void streams_give_pipes(const int streams[3], uid_t uid);
