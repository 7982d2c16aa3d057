#include "runtime/state/limit_watch.h"

#include "base/cleanup.h"
#include "base/detach.h"
#include "base/path.h"
#include "runtime/linux/cgroup/files.h"

static const struct {
	const char *controller, *file, *key;
} counters[] = {{"memory", "memory.events", "oom_kill"}, {"pids", "pids.events", "max"}};

static void look(void *context)
{
	struct limit_watch *watch = context;

	for (size_t i = 0; i < COUNT_OF(counters); i++) {
		struct watch *counter = &watch->counters[i];
		uint64_t count = 0;

		if (!counter->events ||
		    (cgroup_read_counter(counter->fd, counters[i].key, &count) == 0 && count == 0))
			continue;
		watch_close(counter);
		auto_close int file =
			count ? open_at(AT_FDCWD, watch->path, O_WRONLY | O_APPEND) : -1;
		if (file >= 0)
			write_all(file, counters[i].controller, strlen(counters[i].controller));
	}
}

void limit_watch_start(struct limit_watch *watch, struct arena *arena,
		       const struct container *container)
{
	const struct cgroup *cgroup = &container->record.cgroup;

	if (!cgroup->unit)
		return;
	watch->path = arena_printf(arena, "%s/%s/" LIMITS_HIT_FILE, container->root, container->id);
	auto_close int file = open_at(container->dir, LIMITS_HIT_FILE, O_WRONLY | O_CREAT);
	for (size_t i = 0; i < COUNT_OF(counters) && file >= 0; i++) {
		const struct cgroup_directory *directory =
			cgroup_find(cgroup, counters[i].controller);
		int fd = directory ? cgroup_open(directory->path, counters[i].file, O_RDONLY) : -1;

		watch->counters[i] = (struct watch){fd, look, watch};
		watch_for(&watch->counters[i], fd < 0 ? 0 : POLLPRI);
	}
	look(watch);
}

void limit_watch_stop(struct limit_watch *watch)
{
	look(watch);
	for_each_in_array(counter, watch->counters)
		if (counter->events)
			watch_close(counter);
}

void limit_watch_detach(const struct container *container, int init)
{
	struct container own = *container;
	struct limit_watch watch = {};
	bool has_ended = false;
	struct watch end = {init, loop_raise_flag, &has_ended};

	if (!container->record.cgroup.unit || detach_fork("runcage-limits", -1) != 0)
		return;
	/* Not the caller's descriptor of the folder, which is its lock. */
	own.root = path_resolve(own.arena, own.root);
	if (!own.root || detach_let_go(&init, 1) < 0 ||
	    container_open_folder(own.arena, own.root, own.id, &own, &(struct error){}) < 0)
		_exit(1);
	own.record = container->record;
	limit_watch_start(&watch, own.arena, &own);
	watch_for(&end, POLLIN);
	while (!has_ended)
		loop_turn();
	limit_watch_stop(&watch);
	_exit(0);
}

bool limit_was_noted(const struct container *container, const char *name)
{
	char noted[32] = "";

	read_value_at(container->dir, LIMITS_HIT_FILE, noted, sizeof(noted));
	return strstr(noted, name);
}
