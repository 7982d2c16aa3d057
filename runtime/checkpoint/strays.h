/* Finds the processes that a dump would harm. CRIU saves the init's descendants, and no other. */
#pragma once

#include "runtime/checkpoint/dump.h"

/* Fails with -EBUSY if there is one. `processes` are those of the container's cgroup. */
int strays_refuse(const struct dump *dump, const pid_list *processes, struct error *err);
