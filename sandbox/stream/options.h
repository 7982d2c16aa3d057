/* The text of a request that has more to say than a command's arguments. */
#pragma once

#include <stdint.h>

#include "base/arena.h"
#include "base/buffer.h"

/* The most that a job keeps of each stream, in the guest's memory. */
#define MAX_JOB_OUTPUT (64 << 20)
#define MAX_RUNNING_JOBS 100

enum job_action {
	/* Sets the bookmark at the present, unless there is one of that number. */
	JOB_MARK,
	/* Drops the bookmark. The job may have ended. */
	JOB_UNMARK,
	/* Passes on all of the request's input. */
	JOB_FEED,
	JOB_END_INPUT,
	JOB_RESIZE,
};

struct request_options {
	struct {
		/* Unless 0, how long a job may run, or a REQUEST_LOGS may take. */
		uint64_t timeout_ms;
		uint32_t kept_bytes;
		union {
			uint32_t signal, action;
		};
		/* With `resumes`, the `positions` of an earlier outcome. */
		uint32_t positions[2];
		uint16_t resumes, follows;
		/* Unless 0, names a reader's place in a job's output: see guest/job_log.h. */
		uint32_t bookmark;
	} numbers;
	/* Each may be NULL. A job that runs, or has the bookmark, also goes by its pid. */
	const char *job, *folder, *user;
	/* NAME=VALUE. */
	string_list variables;
	string_list command;
};

struct job_summary {
	char name[32];
	/* As in an outcome, whose kind is OUTCOME_RUNNING until the job has ended. */
	uint32_t kind;
	int32_t status;
	/* Of all the arguments, each ended by a NUL. `command` has as much of them as fits. */
	uint32_t command_size;
	char command[1024];
};

void request_options_write(const struct request_options *options, struct buffer *text);
/* The strings stay in `text`. False if that is cut short. */
bool request_options_read(struct arena *arena, const struct buffer *text,
			  struct request_options *options);

/* Adds NAME=VALUE, in place of another value of that name. */
void variables_set(struct arena *arena, string_list *variables, const char *entry);
