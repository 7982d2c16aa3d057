/* What job.c shares with the requests about jobs that are there already. */
#pragma once

#include <sys/types.h>

#include "sandbox/guest/job_log.h"

struct job {
	struct job_summary summary;
	uint64_t number;
	/* The start of its request's text, for as long as it runs. */
	struct buffer request;
	struct job_log log;
	/* Where to write its input, or -1. */
	int input;
	bool has_terminal;
	/* The socket on which its subreaper reports the start, and then the end. */
	struct watch reports;
	/* The caller that waits to hear of the start. */
	int starter;
	/* The first two are 0 once they are gone. */
	pid_t subreaper, group, pid;
	struct timer deadline;
	bool is_late;
	TAILQ_ENTRY(job) entry;
};

/* The latest to start or end comes first. */
extern TAILQ_HEAD(job_queue, job) jobs;

static inline struct outcome job_outcome(const struct job *job)
{
	return (struct outcome){OUTCOME_RUNNING, .job = {job->pid, job->has_terminal}};
}

/* Each is for its request, and returns 0 or an errno. */
int job_control(struct job *job, struct work *work);
int jobs_list_all(struct work *work);
int jobs_list_running(struct work *work);
