/* An engine says that a task ran out of memory, but not that the limit was none of its own. */
#pragma once

#include "shim/task.h"

/* If the profile set the limit, says so in containerd's log and in a pod's termination message. */
void oom_reason_tell(const struct task *task);
