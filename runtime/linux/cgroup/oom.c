/* Notices when a cgroup runs out of memory. */
#include <poll.h>
#include <stdio.h>
#include <sys/eventfd.h>

#include "base/cleanup.h"
#include "runtime/linux/cgroup/files.h"

static int open_counters(const struct cgroup_directory *directory)
{
	if (!directory)
		return -ENOENT;
	return cgroup_open(directory->path,
			   cgroup_is_v2(directory) ? "memory.events" : "memory.oom_control",
			   O_RDONLY);
}

uint64_t cgroup_oom_kills(const struct cgroup *cgroup)
{
	auto_close int counters = open_counters(cgroup_find(cgroup, "memory"));
	uint64_t kills;

	return counters >= 0 && cgroup_read_counter(counters, "oom_kill", &kills) == 0 ? kills : 0;
}

static int open_v1_events(const char *path, int counters)
{
	auto_close int events = or_errno(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
	char request[32];

	if (events < 0)
		return events;
	snprintf(request, sizeof(request), "%d %d", events, counters);
	int result = cgroup_write(path, "cgroup.event_control", request);
	return result < 0 ? result : take_fd(&events);
}

int cgroup_oom_watch_open(const struct cgroup *cgroup, struct cgroup_oom_watch *watch,
			  struct error *err)
{
	const struct cgroup_directory *directory = cgroup_find(cgroup, "memory");
	auto_close int counters = open_counters(directory);
	uint64_t kills = 0;

	*watch = (struct cgroup_oom_watch)NO_OOM_WATCH;
	int fd = counters < 0 ? counters : cgroup_read_counter(counters, "oom_kill", &kills);
	if (fd == 0)
		fd = cgroup_is_v2(directory) ? counters : open_v1_events(directory->path, counters);
	if (fd < 0)
		return fail(err, fd, "watch the container's memory cgroup");
	short events = fd == counters ? POLLPRI : POLLIN;
	*watch = (struct cgroup_oom_watch){fd, events, take_fd(&counters), kills};
	return 0;
}

int cgroup_oom_watch_read(struct cgroup_oom_watch *watch)
{
	eventfd_t notices = 0;
	uint64_t kills;

	/* v1 gives notice before it kills, and once more when the cgroup is removed. */
	bool is_v1 = watch->fd != watch->counters;
	if (is_v1 && eventfd_read(watch->fd, &notices) < 0)
		notices = 0;
	int result = cgroup_read_counter(watch->counters, "oom_kill", &kills);
	if (result < 0)
		return result;
	bool ran_out = is_v1 ? notices > 0 : kills > watch->kills;
	watch->kills = kills;
	return ran_out;
}

void cgroup_oom_watch_close(struct cgroup_oom_watch *watch)
{
	if (watch->fd != watch->counters)
		close_fd(&watch->fd);
	close_fd(&watch->counters);
	watch->fd = -1;
}
