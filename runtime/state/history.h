/* Why a container has ended, and the history that keeps this once it has been deleted. */
#pragma once

#include "runtime/state/container.h"

struct end_report {
	const char *id;
	/* When it was deleted, or NULL while it is there. */
	const char *deleted;
	/* Known only where runcage was the init's parent. */
	optional_int exit_status;
	/* One of the words that runcage-explain(1) lists. */
	const char *cause;
	/* As a verdict names them. */
	string_list limits_hit;
	/* Whether systemd had removed the cgroup, with its counters, before anybody looked. */
	bool counters_are_lost;
	/* A line for each limit that was hit, and for each other thing that runcage knows. */
	string_list reasons;
	/* Whether an engine could not know of one of these. Not kept in the history. */
	bool is_news_to_engine;
};

/* For a container that has stopped, or is about to be deleted. It needs the cgroup still. */
void container_report_end(struct container *container, struct end_report *report);

/* Words for a limit that was hit. Sets `*is_news` if the limit is runcage's own. */
const char *container_tell_of_limit(struct container *container, const char *limit, bool *is_news);

/* For the init's parent, unless that goes on to delete the container: see `exit_status` there. */
void container_note_exit(const struct container *container, int exit_status);

/* For a wake that can never succeed. NULL takes that back. */
void container_note_failed_wake(const struct container *container, const char *reason);

/* Needs no lock, and never fails: a delete matters more than its trace. */
void history_add(const char *root, const struct end_report *report);

typedef ARRAY(struct end_report) end_reports;

/* At least the latest thousand, with the newest first. */
int history_read(struct arena *arena, const char *root, end_reports *reports, struct error *err);
