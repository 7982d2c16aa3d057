/* runcage events: a container's statistics, and when it runs out of memory. */
#include <poll.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "cli/command.h"
#include "cli/output.h"

#define DEFAULT_INTERVAL_MS 5000
#define auto_oom_watch __attribute__((cleanup(cgroup_oom_watch_close)))

struct events_options {
	bool stats;
	optional_u64 interval;
};

static const struct option_spec options[] = {
	OPTION(FLAG, struct events_options, stats, "stats", 0, NULL, "print the statistics once"),
	OPTION(DURATION, struct events_options, interval, "interval", 0, "DURATION",
	       "the time between statistics (default 5s)"),
	{},
};

static struct json *new_event(struct arena *arena, const char *type, const char *id)
{
	struct json *event = json_add(arena, NULL, NULL, JSON_OBJECT);

	json_add_text(arena, event, "type", type);
	json_add_text(arena, event, "id", id);
	return event;
}

static int print_stats(const struct container *container, struct error *err)
{
	auto_arena struct arena arena = {};
	struct json *event = new_event(&arena, "stats", container->id);
	struct cgroup_stats stats;

	cgroup_read_stats(&arena, &container->record.cgroup, CGROUP_STATS_ALL, &stats);
	stats_to_json(&arena, &stats, json_add(&arena, event, "data", JSON_OBJECT));
	return print_json(event, JSON_COMPACT, err);
}

static int report_oom(struct cgroup_oom_watch *oom, const char *id, struct error *err)
{
	auto_arena struct arena arena = {};
	int ran_out = oom->fd < 0 ? 0 : cgroup_oom_watch_read(oom);

	if (ran_out < 0)
		cgroup_oom_watch_close(oom);
	return ran_out > 0 ? print_json(new_event(&arena, "oom", id), JSON_COMPACT, err) : 0;
}

/* The record is read anew each time: a container that hibernates comes back with another init. */
static int print_events(const struct container *first, int64_t interval, struct error *err)
{
	auto_oom_watch struct cgroup_oom_watch oom = NO_OOM_WATCH;

	for (int64_t next_stats = clock_now_ms() + interval;;) {
		auto_arena struct arena arena = {};
		auto_container struct container now = NO_CONTAINER;

		int result = container_open(&arena, first->root, first->id, UNLOCKED, &now, err);
		if (result < 0 && result != -ENOENT)
			return result;
		auto_close int init = result < 0 ? -1 : process_open(&now.record.init);
		if (result < 0 || container_status(&now) == STATUS_STOPPED)
			return report_oom(&oom, first->id, err);
		if (oom.fd < 0)
			cgroup_oom_watch_open(&now.record.cgroup, &oom, &(struct error){});
		if (clock_timeout(next_stats) == 0) {
			next_stats = clock_now_ms() + interval;
			if (print_stats(&now, err) < 0)
				return err->code;
		}

		struct pollfd sources[] = {{init, POLLIN}, {oom.fd, oom.events}};
		if (poll(sources, COUNT_OF(sources), clock_timeout(next_stats)) < 0 &&
		    errno != EINTR)
			return fail(err, -errno, "wait for events");
		if (report_oom(&oom, first->id, err) < 0)
			return err->code;
	}
}

static int run_events(const struct invocation *call, struct error *err)
{
	const struct events_options *given = call->options;
	auto_container struct container container = NO_CONTAINER;
	uint64_t interval = given->interval.set ? given->interval.value : DEFAULT_INTERVAL_MS;

	if (interval == 0 || interval > INT32_MAX)
		return refuse(err, "--interval must be more than 0 and at most 596h");
	if (open_named_container(call, UNLOCKED, &container, err) < 0)
		return err->code;
	if (container_status(&container) == STATUS_STOPPED)
		return fail_saying(err, -ESRCH, "container not running");
	if (container.record.cgroup.directories.count == 0)
		return refuse(err, "container %s has no cgroup to measure", container.id);
	return given->stats ? print_stats(&container, err)
			    : print_events(&container, (int64_t)interval, err);
}

const struct command events_command = {
	.name = "events",
	TAKES_ONE_ID,
	.summary = "Print a container's statistics, and when it runs out of memory",
	.details = "Each event is one line of JSON. It ends when the container does.",
	.options = options,
	.options_size = sizeof(struct events_options),
	.run = run_events,
};
