/*
 * A folder made in a set-gid folder is set-gid too, and `chmod` and `cp -a` keep that bit. A filter
 * cannot tell a folder from a file, so it sends such a call to the monitor. A child of that
 * makes the call itself, with the caller's root and credentials, and only on a folder.
 */
#pragma once

#include "runtime/plan/plan.h"

/* Whether the process may not set the set-gid bit, and yet writes to a volume that has it. */
bool chmod_helper_is_needed(const struct plan *plan);

/* Waits for one call, and answers it. False once no process has the filter of this listener. */
bool chmod_helper_answer(int listener);
