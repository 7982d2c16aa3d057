/* Learns from gVisor's trace whether its guest was refused a new task, which nothing counts. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/error.h"

struct guest_tasks {
	bool watched;
	int trace;
	/* How much of the words of a refusal the trace ends with so far. */
	size_t matched;
	bool refused;
};

int guest_tasks_open(pid_t init, struct guest_tasks *tasks, struct error *err);
void guest_tasks_close(struct guest_tasks *tasks);

/* Call it often: the guest's forks wait while the trace's pipe is full. */
void guest_tasks_read(struct guest_tasks *tasks);
