#include "shim/oom.h"

#include "shim/events.h"
#include "shim/oom_reason.h"
#include "shim/task.h"

static void on_notice(void *task)
{
	oom_check(task);
}

void oom_start(struct task *task)
{
	struct oom_notifier *oom = &task->oom;
	auto_arena struct arena arena = {};
	auto_container struct container container = NO_CONTAINER;
	struct error err;

	if (task_open(task, &arena, UNLOCKED, &container, &err) < 0 ||
	    cgroup_oom_watch_open(&container.record.cgroup, &oom->source, &err) < 0) {
		if (err.code != -ENOENT)
			warning("task %s: %s", task->id, err.message);
		return;
	}
	oom->watch = (struct watch){oom->source.fd, on_notice, task};
	watch_for(&oom->watch, oom->source.events);
}

void oom_check(struct task *task)
{
	int result = task->oom.watch.fd < 0 ? 0 : cgroup_oom_watch_read(&task->oom.source);

	if (result > 0) {
		oom_reason_tell(task);
		events_publish_about(EVENT_OOM, task->id);
	} else if (result < 0) {
		oom_stop(task);
	}
}

void oom_stop(struct task *task)
{
	watch_for(&task->oom.watch, 0);
	cgroup_oom_watch_close(&task->oom.source);
	task->oom.watch.fd = -1;
}
