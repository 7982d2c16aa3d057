/* Makes a task's container, afresh or from a checkpoint. Runs in a worker. */
#pragma once

#include "shim/task.h"

int task_make_container(const struct task *task, struct arena *arena, struct outcome *outcome,
			struct error *err);
