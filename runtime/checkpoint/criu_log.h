/* Finds in CRIU's log why it failed. */
#pragma once

#include "base/arena.h"

/* What is wrong lies in the image or in a file that it needs, so no later restore will succeed. */
#define RESTORE_HOPELESS (-ENOTRECOVERABLE)
/* CRIU named a cause, of which it is not known whether it passes. */
#define RESTORE_DOUBTFUL (-EPROTO)

/*
 * One line, or NULL if the log names no cause. `code` then gets one of the above, or -EIO for a
 * cause that passes, such as a lack of memory.
 */
const char *criu_log_cause(struct arena *arena, const char *log, int *code);
