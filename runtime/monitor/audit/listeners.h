/*
 * Sees executions, connections and denied calls without root: the allowlist holds each such call
 * until it has been read here. The init has a seccomp listener, and so has each `exec`. CRIU could
 * not restore them, but CRIU needs root.
 */
#pragma once

#include "runtime/monitor/audit/activity.h"

/* Returns a set to poll, or a negative errno. */
int listeners_open(void);

/* Takes `listener` over. Its first execution, which is runcage's own doing, is not handed on. */
int listeners_add(int set, int listener);

/* Answers a bounded number of calls. */
void listeners_advance(int set, const struct activity_handler *handler);
