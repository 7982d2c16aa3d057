/* The newest part of a job's two streams, and the callers that read it. */
#pragma once

#include "base/pump.h"
#include "sandbox/guest/serve.h"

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
};

/* Takes the two sources, of which the second may be -1. Returns 0 or a negative errno. */
int job_log_open(struct job_log *log, size_t size, int sources[2]);
/* What the job has left in the background is still heard afterwards. */
void job_log_end(struct job_log *log, struct outcome outcome);
/* Only while it has no readers. */
void job_log_close(struct job_log *log);
size_t job_log_bytes_kept(const struct job_log *log);

/* For a REQUEST_LOGS. */
int job_log_read(struct job_log *log, struct work *work);
