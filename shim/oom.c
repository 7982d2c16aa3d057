/* Tells containerd that a task has run out of memory. */
#include "runtime/state/history.h"
#include "shim/events.h"
#include "shim/task.h"

/* An engine says that a task ran out of memory, but not that the limit was the profile's. */
static void tell_reason(const struct task *task)
{
	auto_arena struct arena arena = {};
	auto_container struct container container = NO_CONTAINER;
	bool is_news = false;

	if (task_open(task, &arena, UNLOCKED, &container, &(struct error){}) < 0)
		return;
	const char *words = container_tell_of_limit(&container, "memory", &is_news);
	if (is_news)
		warning("task %s: %s", task->id, words);
}

void oom_start(struct task *task)
{
	auto_arena struct arena arena = {};
	auto_container struct container container = NO_CONTAINER;
	struct error err;

	int result = task_open(task, &arena, UNLOCKED, &container, &err);
	if (result == 0)
		limit_watch_start(&task->limits, &task->arena, &container);
	if (result < 0 || cgroup_oom_watch_open(&container.record.cgroup, &task->oom, &err) < 0) {
		if (err.code != -ENOENT)
			warning("task %s: %s", task->id, err.message);
		return;
	}
	task->oom_watch = (struct watch){task->oom.fd, oom_check, task};
	watch_for(&task->oom_watch, task->oom.events);
}

void oom_check(void *context)
{
	struct task *task = context;
	int result = task->oom.fd < 0 ? 0 : cgroup_oom_watch_read(&task->oom);

	if (result > 0) {
		tell_reason(task);
		events_publish_about("oom", "TaskOOM", task->id);
	} else if (result < 0) {
		oom_stop(task);
	}
}

void oom_stop(struct task *task)
{
	limit_watch_stop(&task->limits);
	watch_for(&task->oom_watch, 0);
	cgroup_oom_watch_close(&task->oom);
}
