#include "shim/oom.h"

#include "shim/events.h"
#include "shim/task.h"
#include "spec/tightener.h"

/* NULL if the limit is what the engine asked for, at the start or by an update. */
static const struct change *find_change(struct container *container)
{
	change_list changes = {};
	struct error ignored;

	if (container_read_config(container, &ignored) < 0 ||
	    container_read_changes(container, &changes, &ignored) < 0)
		return NULL;
	const char *limit = spell_size(container->arena,
				       stated_limit(container->config->os.resources.memory.limit));
	for_each(change, changes)
		if (text_is(change->field, "linux.resources.memory.limit") &&
		    text_is(change->given, limit))
			return change;
	return NULL;
}

/* An engine says that a task ran out of memory, but not that the limit was the profile's. */
static void tell_reason(const struct task *task)
{
	auto_arena struct arena arena = {};
	auto_container struct container container = NO_CONTAINER;
	struct error ignored;

	if (task_open(task, &arena, UNLOCKED, &container, &ignored) < 0)
		return;
	const struct change *change = find_change(&container);
	if (!change)
		return;
	const char *message = arena_printf(
		&arena, "out of memory at %s, which runcage set under the profile %s (%s)%s",
		change->given, container.profile->name, change->reason,
		text_is(change->asked, NOT_SET) ? "; the container states no memory limit" : "");
	warning("task %s: %s", task->id, message);
	termination_message_leave(&container, message);
}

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
		tell_reason(task);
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
