/*
 * The newest part of a job's two streams, and the callers that read it.
 *
 * A reader that falls behind by more than is kept misses a part, unless it has a bookmark. That
 * holds its place between requests, and the job waits for it, but not for one long unused.
 */
#pragma once

#include "base/pump.h"
#include "sandbox/guest/serve.h"

#define MAX_BOOKMARKS 8

struct bookmark {
	/* 0 if this one is free. */
	uint32_t number;
	uint64_t positions[2];
	/* Set for as long as the job waits for it. */
	struct timer lapse;
};

struct job_log {
	struct log_stream {
		struct job_log *log;
		struct pump pump;
		/* A ring, in which byte N of the stream is at N % `log->size`. */
		char *bytes;
		uint64_t total;
	} streams[2];
	size_t size;
	/* OUTCOME_RUNNING until the job has ended. */
	struct outcome outcome;
	LIST_HEAD(, log_reader) readers;
	struct bookmark bookmarks[MAX_BOOKMARKS];
	/* Unless NULL, it is set off once when a running job has no bookmark left. */
	struct timer *unwanted;
};

/* Takes the two sources, of which the second may be -1. Returns 0 or a negative errno. */
int job_log_open(struct job_log *log, size_t size, int sources[2]);
/* What the job has left in the background is still heard afterwards. */
void job_log_end(struct job_log *log, struct outcome outcome);
bool job_log_is_wanted(const struct job_log *log);
/* Only while it is not wanted. */
void job_log_close(struct job_log *log);
size_t job_log_bytes_kept(const struct job_log *log);

/* For a REQUEST_LOGS. */
int job_log_read(struct job_log *log, struct work *work);

/* NULL if there is none of that number. */
struct bookmark *job_log_bookmark(struct job_log *log, uint32_t number);
/* Finds it, or sets it at the present. NULL if all are taken. */
struct bookmark *job_log_mark(struct job_log *log, uint32_t number);
void job_log_unmark(struct job_log *log, uint32_t number);
