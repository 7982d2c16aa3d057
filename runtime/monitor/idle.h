/* What the idle pause (see `timers` in the record) takes for use. Free for a container without. */
#pragma once

#include "runtime/state/container.h"

/* Why an idle pause only froze it, for whoever wakes it to say. */
#define IDLE_WARNING_FILE "warning"

/* The idle time counts from now. It is also not idle while anybody holds its lock. */
void container_mark_used(const struct container *container);

/* Returns a descriptor, or a negative number, that keeps it awake for as long as it is open. */
int container_keep_awake(const struct container *container);
