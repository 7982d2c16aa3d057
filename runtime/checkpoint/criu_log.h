/* Finds in CRIU's log why it failed. */
#pragma once

#include "base/arena.h"

/* One line, or NULL if the log has no error. */
const char *criu_log_cause(struct arena *arena, const char *log);
