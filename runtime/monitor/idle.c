/* What the idle pause (see `timers` in the record) takes for use. Free for a container without. */
#include <sys/file.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/detach.h"
#include "base/file.h"
#include "runtime/monitor/state.h"

/* Holds the clock_now_ms() of the last use, and is locked during one that lasts. */
#define USED_FILE "used"

static int open_used(const struct container *container)
{
	return container->dir >= 0 && container->record.timers.idle_pause_ms
		       ? open_at(container->dir, USED_FILE, O_RDWR | O_CREAT)
		       : -1;
}

void container_mark_used(const struct container *container)
{
	auto_close int used = open_used(container);

	if (used >= 0)
		write_all(used, &(int64_t){clock_now_ms()}, sizeof(int64_t));
}

int container_keep_awake(const struct container *container)
{
	int used = open_used(container);

	if (used >= 0)
		TEMP_FAILURE_RETRY(flock(used, LOCK_SH));
	return used;
}

/* Set only in the process that pauses. */
static int warned_folder;

static void leave_warning(const char *message)
{
	replace_file_at(warned_folder, IDLE_WARNING_FILE, message, strlen(message), 0600);
}

/* In a process of its own, which takes the lock along, since time may run out while CRIU works. */
static void pause_aside(const struct monitor *monitor, struct container *container)
{
	if (detach_fork("runcage-pause", -1) != 0)
		return;
	detach_let_go(&container->dir, 1);
	warned_folder = container->dir;
	warning_set_handler(leave_warning);
	monitor->actions->pause(container, &(struct error){});
	container_close(container);
	_exit(0);
}

void monitor_check_idleness(void *context)
{
	struct monitor *monitor = context;
	const struct container *known = &monitor->container;
	int64_t period = known->record.timers.idle_pause_ms, used_at = 0;
	auto_arena struct arena arena = {};
	auto_close int used = open_at(known->dir, USED_FILE, O_RDONLY);
	/* A descriptor of its own, since a lock belongs to the descriptor. */
	auto_close int dir = open_at(known->dir, ".", O_RDONLY | O_DIRECTORY);
	struct container container = {&arena, known->root, known->id, dir};

	timer_set(&monitor->idle, period);
	if (flock(dir, LOCK_EX | LOCK_NB) < 0 ||
	    (used >= 0 && flock(used, LOCK_EX | LOCK_NB) < 0) ||
	    container_lock(&container, UNLOCKED, &(struct error){}) < 0)
		return;
	enum container_status status = container_status(&container);
	/* A resume sets the timer again. */
	if (status == STATUS_PAUSED)
		timer_stop(&monitor->idle);
	else if (read(used, &used_at, sizeof(used_at)) > 0 && clock_now_ms() < used_at + period)
		timer_set(&monitor->idle, used_at + period - clock_now_ms());
	else if (status == STATUS_RUNNING)
		pause_aside(monitor, &container);
}
