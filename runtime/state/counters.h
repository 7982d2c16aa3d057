/*
 * Counts that outlast the containers, for monitoring: the file .counters in the state root. It is a
 * JSON object of a "version" and numbers that only grow. A reader takes a shared flock().
 */
#pragma once

#include "runtime/state/container.h"

/* These never fail: a count that cannot be written is lost. */
void count_hibernation(const struct container *container, bool has_worked);
void count_wake(const struct container *container, bool has_worked, int64_t took_ms);
