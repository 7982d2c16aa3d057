#include "shim/oom_reason.h"

#include "runtime/lifecycle/lifecycle.h"
#include "shim/termination.h"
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

void oom_reason_tell(const struct task *task)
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
