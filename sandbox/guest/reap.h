/* Reaps the children that have ended, without waiting. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "sandbox/guest/protocol.h"

/* Returns whether `command` was among them. */
bool init_reap(pid_t command, struct init_report *report);
