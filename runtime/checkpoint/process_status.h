/* The fields of /proc/PID/status. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "base/buffer.h"

/* -ESRCH if the process is gone. */
int process_status_read(pid_t pid, struct buffer *status);

/* The first number of a field, or UINT64_MAX if there is none. */
uint64_t process_status_field(const struct buffer *status, const char *name, int base);
