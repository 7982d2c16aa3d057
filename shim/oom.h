/* Tells containerd when a task runs out of memory. Kubernetes makes `OOMKilled` of that. */
#pragma once

#include "base/loop.h"
#include "runtime/linux/cgroup/stats.h"

struct oom_notifier {
	struct cgroup_oom_watch source;
	/* Borrows the source's descriptor. */
	struct watch watch;
};

// clang-format off
#define NO_OOM_NOTIFIER {.source = NO_OOM_WATCH, .watch.fd = -1}
// clang-format on

struct task;
void oom_start(struct task *task);
/* Also to call before an exit is announced, so that its cause comes first. */
void oom_check(struct task *task);
void oom_stop(struct task *task);
