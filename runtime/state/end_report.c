/* Works out what ended a container, from the notes in its folder and its cgroup's counters. */
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>

#include "base/file.h"
#include "base/number.h"
#include "runtime/linux/cgroup/files.h"
#include "runtime/state/history.h"
#include "runtime/state/limit_watch.h"
#include "spec/tightener.h"

#define FAILED_WAKE_FILE "failed-wake"
#define KILLED (128 + SIGKILL)

void container_note_exit(const struct container *container, int exit_status)
{
	char text[16];
	int size = snprintf(text, sizeof(text), "%d\n", exit_status);

	replace_file_at(container->dir, EXIT_STATUS_NAME, text, size, 0600);
}

void container_note_failed_wake(const struct container *container, const char *reason)
{
	if (reason)
		replace_file_at(container->dir, FAILED_WAKE_FILE, reason, strlen(reason), 0600);
	else
		unlinkat(container->dir, FAILED_WAKE_FILE, 0);
}

static optional_int read_exit_status(const struct container *container)
{
	char text[8];
	uint64_t status;

	if (read_value_at(container->dir, EXIT_STATUS_NAME, text, sizeof(text)) < 0 ||
	    parse_unsigned(text, UINT8_MAX, &status) < 0)
		return (optional_int){};
	return (optional_int){true, (int)status};
}

static void add_reason(struct container *container, struct end_report *report, const char *reason)
{
	*array_push(container->arena, &report->reasons) = reason;
}

/* NULL if the limit is what the engine asked for, at the start or by an update. */
static const struct change *find_change(struct container *container, const char *field,
					const char *limit)
{
	change_list changes = {};

	container_read_changes(container, &changes, &(struct error){});
	for_each(change, changes)
		if (strstr(change->field, field) && text_is(change->given, limit))
			return change;
	return NULL;
}

static const char *who_set(struct container *container, const struct change *change)
{
	if (!change)
		return "which is the container's own limit";
	return arena_printf(container->arena, "which runcage set under the profile %s (%s)",
			    container->profile->name, change->reason);
}

static const char *tell_of_time(struct container *container, bool *is_news)
{
	const char *limit = string_map_get(&container->config->annotations, TIMEOUT_ANNOTATION);
	const struct change *change = find_change(container, TIMEOUT_ANNOTATION, limit ?: "");

	*is_news = true;
	return arena_printf(container->arena, "reached the time limit of %s, %s", limit ?: "0",
			    change ? who_set(container, change)
				   : "which the annotation " TIMEOUT_ANNOTATION " set");
}

static const char *tell_of_memory(struct container *container, bool *is_news)
{
	uint64_t bytes = stated_limit(container->config->os.resources.memory.limit);
	const char *limit = spell_size(container->arena, bytes);
	const struct change *change = find_change(container, "resources.memory.limit", limit);

	if (bytes == 0)
		return "out of memory, at a limit outside the container";
	*is_news |= change != NULL;
	return arena_printf(
		container->arena, "out of memory at %s, %s%s", limit, who_set(container, change),
		change && text_is(change->asked, NOT_SET) ? "; the container states no memory limit"
							  : "");
}

static const char *tell_of_tasks(struct container *container, bool *is_news)
{
	uint64_t count = stated_limit(container->config->os.resources.pids.limit);
	const char *limit = arena_printf(container->arena, "%" PRIu64, count);
	const struct change *change = find_change(container, "resources.pids.limit", limit);

	if (count == 0)
		return "was refused a process or thread, at a limit outside the container";
	*is_news |= change != NULL;
	return arena_printf(container->arena,
			    "reached the task limit of %s processes and threads, %s", limit,
			    who_set(container, change));
}

static const struct {
	const char *limit;
	const char *(*tell)(struct container *container, bool *is_news);
} tellers[] = {{"timeout", tell_of_time}, {"memory", tell_of_memory}, {"pids", tell_of_tasks}};

const char *container_tell_of_limit(struct container *container, const char *limit, bool *is_news)
{
	for_each_in_array(teller, tellers)
		if (text_is(teller->limit, limit) &&
		    container_read_config(container, &(struct error){}) == 0)
			return teller->tell(container, is_news);
	return arena_printf(container->arena, "reached its limit \"%s\"", limit);
}

static void add_limit(struct container *container, struct end_report *report, const char *limit)
{
	*array_push(container->arena, &report->limits_hit) = limit;
	add_reason(container, report,
		   container_tell_of_limit(container, limit, &report->is_news_to_engine));
}

static void add_counted_limits(struct container *container, struct end_report *report)
{
	const struct cgroup *cgroup = &container->record.cgroup;
	struct cgroup_stats stats;

	cgroup_read_stats(container->arena, cgroup, CGROUP_STATS_LIMIT_HITS, &stats);
	/* Its path may have gone to another container since this one stopped. */
	if ((stats.memory.oom_kills.value || stats.pids.limit_hits.value) &&
	    !cgroup_is_ours(cgroup))
		stats = (struct cgroup_stats){};
	if (cgroup->unit && faccessat(container->dir, LIMITS_HIT_FILE, F_OK, 0) < 0)
		report->counters_are_lost =
			!stats.memory.oom_kills.set && !stats.pids.limit_hits.set;
	if (stats.memory.oom_kills.value || limit_was_noted(container, "memory"))
		add_limit(container, report, "memory");
	if (stats.pids.limit_hits.value || limit_was_noted(container, "pids"))
		add_limit(container, report, "pids");
}

/* Adds what runcage has noted, and returns the cause that this would be, or NULL. */
static const char *add_notes(struct container *container, struct end_report *report)
{
	struct arena *arena = container->arena;
	struct ending ending;
	struct error wake;
	bool has_note = container_read_ending(container, &ending);

	if (*ending.limit) {
		add_limit(container, report, arena_string(arena, ending.limit));
		return report->limits_hit.items[0];
	}
	bool failed_to_wake = container->record.hibernation.image &&
			      read_value_at(container->dir, FAILED_WAKE_FILE, wake.message,
					    sizeof(wake.message)) >= 0;
	if (!failed_to_wake && !has_note)
		return NULL;
	report->is_news_to_engine = true;
	add_reason(container, report,
		   failed_to_wake
			   ? arena_printf(arena, "runcage could not wake it: %s", wake.message)
			   : arena_printf(arena, "runcage noted: %s", ending.message));
	return failed_to_wake ? "wake" : "runcage";
}

void container_report_end(struct container *container, struct end_report *report)
{
	*report = (struct end_report){container->id, .exit_status = container->exit_status};
	if (container->start_failure || container->record.init.pid == 0) {
		report->cause = "start";
		if (container->start_failure)
			add_reason(container, report, container->start_failure);
		return;
	}
	bool is_deleted =
		container->is_cut_short ||
		(!report->exit_status.set && container_status(container) != STATUS_STOPPED);
	if (!is_deleted && !report->exit_status.set)
		report->exit_status = read_exit_status(container);
	const char *noted = add_notes(container, report);
	add_counted_limits(container, report);

	if (report->exit_status.set && report->exit_status.value != KILLED)
		report->cause = "exit";
	else if (noted && !(is_deleted && text_is(noted, "runcage")))
		report->cause = noted;
	else if (is_deleted)
		report->cause = "delete";
	else if (!report->exit_status.set)
		report->cause = "unknown";
	else
		report->cause = string_list_has(&report->limits_hit, "memory") ? "memory" : "exit";
}
