/* Tells containerd, and the kubelet, why a task has ended: above all, for lack of memory. */
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "shim/events.h"
#include "shim/task.h"
#include "spec/tightener.h"

/* The kubelet shows what a container leaves in this file as the message of its end. */
#define TERMINATION_LOG "/dev/termination-log"

/* Only into a file that the workload could have written itself, and has not. */
void termination_message_leave(struct container *container, const char *message)
{
	if (container_read_config(container, &(struct error){}) < 0)
		return;
	for_each(mount, container->config->mounts) {
		struct stat file;

		if (!text_is(mount->destination, TERMINATION_LOG) || !mount->source ||
		    string_list_has(&mount->options, "ro") || lstat(mount->source, &file) < 0 ||
		    !S_ISREG(file.st_mode) || !(file.st_mode & S_IWOTH) || file.st_size > 0)
			continue;
		auto_close int fd = open_at(AT_FDCWD, mount->source,
					    O_WRONLY | O_APPEND | O_NOFOLLOW | O_NONBLOCK);
		if (fd >= 0)
			write_all(fd, message, strlen(message));
	}
}

/* An engine says that a task ran out of memory, but not that the limit was the profile's. */
static void tell_reason(const struct task *task)
{
	auto_arena struct arena arena = {};
	auto_container struct container container = NO_CONTAINER;
	change_list changes = {};
	struct error ignored;

	if (task_open(task, &arena, UNLOCKED, &container, &ignored) < 0 ||
	    container_read_config(&container, &ignored) < 0 ||
	    container_read_changes(&container, &changes, &ignored) < 0)
		return;
	const char *limit =
		spell_size(&arena, stated_limit(container.config->os.resources.memory.limit));
	/* None fits if the limit is what the engine asked for, at the start or by an update. */
	for_each(change, changes) {
		if (!text_is(change->field, "linux.resources.memory.limit") ||
		    !text_is(change->given, limit))
			continue;
		const char *message = arena_printf(
			&arena,
			"out of memory at %s, which runcage set under the profile %s (%s)%s",
			change->given, container.profile->name, change->reason,
			text_is(change->asked, NOT_SET) ? "; the container states no memory limit"
							: "");
		warning("task %s: %s", task->id, message);
		termination_message_leave(&container, message);
		return;
	}
}

void oom_start(struct task *task)
{
	auto_arena struct arena arena = {};
	auto_container struct container container = NO_CONTAINER;
	struct error err;

	if (task_open(task, &arena, UNLOCKED, &container, &err) < 0 ||
	    cgroup_oom_watch_open(&container.record.cgroup, &task->oom, &err) < 0) {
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
	watch_for(&task->oom_watch, 0);
	cgroup_oom_watch_close(&task->oom);
}
