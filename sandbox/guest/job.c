/*
 * A job is a command whose caller is the guest itself. That keeps its output and its time, and
 * holds nothing that leads outside, so a job is dumped and copied with the rest of the session.
 */
#include "sandbox/guest/job.h"

#include <signal.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/socket.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/text.h"
#include "sandbox/guest/process.h"

#define MAX_ENDED_JOBS 32
/* Of all those, though the last to end is kept whatever its size. */
#define MAX_ENDED_BYTES (16 << 20)
#define MAX_KEPT_REQUEST (64 << 10)

struct job_queue jobs = TAILQ_HEAD_INITIALIZER(jobs);

static struct job *find_job(const struct request_options *options)
{
	struct job *job;
	char pid[16];

	TAILQ_FOREACH(job, &jobs, entry) {
		snprintf(pid, sizeof(pid), "%d", job->pid);
		if (text_is(job->summary.name, options->job) ||
		    (text_is(pid, options->job) &&
		     (job->subreaper || job_log_bookmark(&job->log, options->numbers.bookmark))))
			break;
	}
	return job;
}

size_t jobs_running(pid_t *subreapers)
{
	const struct job *job;
	size_t count = 0;

	TAILQ_FOREACH(job, &jobs, entry)
		if (job->subreaper)
			subreapers[count++] = job->subreaper;
	return count;
}

void jobs_forget_empty_groups(void)
{
	struct job *job;

	TAILQ_FOREACH(job, &jobs, entry)
		if (!job->subreaper && job->group && kill(-job->group, 0) < 0)
			job->group = 0;
}

static void free_job(struct job *job)
{
	TAILQ_REMOVE(&jobs, job, entry);
	watch_close(&job->reports);
	close_fd(&job->starter);
	close_fd(&job->input);
	buffer_release(&job->request);
	job_log_close(&job->log);
	free(job);
}

static void forget_old_jobs(void)
{
	size_t count = 0, bytes = 0;

	for (struct job *job = TAILQ_FIRST(&jobs), *next; job; job = next) {
		next = TAILQ_NEXT(job, entry);
		if (job->subreaper)
			continue;
		bytes += job_log_bytes_kept(&job->log);
		count++;
		if ((count > MAX_ENDED_JOBS || (count > 1 && bytes > MAX_ENDED_BYTES)) &&
		    !job_log_is_wanted(&job->log))
			free_job(job);
	}
}

static void end_job(struct job *job, struct outcome outcome)
{
	job->subreaper = 0;
	close_fd(&job->input);
	buffer_release(&job->request);
	watch_close(&job->reports);
	timer_stop(&job->deadline);
	if (job->starter >= 0) {
		tell_outcome(job->starter, outcome);
		free_job(job);
		return;
	}
	if (job->is_late && outcome.status == SIGKILL)
		outcome.kind = OUTCOME_TIMED_OUT;
	job_log_end(&job->log, outcome);
	TAILQ_REMOVE(&jobs, job, entry);
	TAILQ_INSERT_HEAD(&jobs, job, entry);
	jobs_forget_empty_groups();
	forget_old_jobs();
}

static void hear_subreaper(void *context)
{
	struct outcome outcome = {.status = SIGKILL};
	struct job *job = context;

	/* If the workload has killed it, nothing would keep the job's time or see its end. */
	if (recv(job->reports.fd, &outcome, sizeof(outcome), MSG_DONTWAIT) <= 0 && job->group)
		kill(-job->group, SIGKILL);
	if (outcome.kind != OUTCOME_RUNNING) {
		end_job(job, outcome);
		return;
	}
	job->group = job->pid = outcome.status;
	tell_outcome(job->starter, job_outcome(job));
	close_fd(&job->starter);
}

/* The second time, its subreaper has been asked in vain. */
static void end_late_job(void *context)
{
	struct job *job = context;

	if (job->is_late) {
		purge_beneath(job->subreaper);
		return;
	}
	job->is_late = true;
	shutdown(job->reports.fd, SHUT_WR);
	timer_set(&job->deadline, PURGE_AFTER_MS);
}

static int open_input(const struct request *request, int *input)
{
	int ends[2];

	if (!(request->flags & WITH_INPUT))
		return open_at(AT_FDCWD, "/dev/null", O_RDONLY);
	if (pipe2(ends, O_CLOEXEC) < 0)
		return or_errno(-1);
	fcntl(ends[1], F_SETFL, O_NONBLOCK);
	*input = ends[1];
	return ends[0];
}

static int open_streams(const struct request *request, int theirs[3], int ours[2], int *input)
{
	if (request->flags & WITH_TERMINAL) {
		int result = make_terminal(request->terminal, &ours[0], &theirs[0]);
		if (result == 0 && request->flags & WITH_INPUT)
			result = *input = or_errno(fcntl(ours[0], F_DUPFD_CLOEXEC, 0));
		return MIN(result, 0);
	}
	theirs[0] = open_input(request, input);
	for (int i = 0; i < 2 && theirs[0] >= 0; i++) {
		int ends[2];
		if (pipe2(ends, O_CLOEXEC) < 0)
			return or_errno(-1);
		ours[i] = ends[0];
		theirs[1 + i] = ends[1];
		fcntl(ends[0], F_SETFL, O_NONBLOCK);
	}
	return theirs[0] < 0 ? theirs[0] : 0;
}

/* Returns the subreaper's pid, or a negative errno. */
static pid_t launch(struct job *job, const struct work *asked)
{
	struct work work = *asked;
	int sources[2] = {-1, -1}, ends[2] = {-1, -1};

	for_each_in_array(channel, work.channels)
		*channel = -1;
	int result = open_streams(&work.request, work.channels, sources, &job->input)
			     ?: job_log_open(&job->log, work.options.numbers.kept_bytes, sources)
			     ?: or_errno(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends));
	job->reports.fd = ends[0];
	work.caller = ends[1];
	result = result ?: command_fork_subreaper(&work);
	close_fd(&work.caller);
	for_each_in_array(channel, work.channels)
		close_fd(channel);
	for_each_in_array(source, sources)
		close_fd(source);
	return result;
}

static void describe(struct job *job, const struct request_options *options)
{
	static uint64_t count;
	struct job_summary *summary = &job->summary;

	job->number = count++;
	snprintf(summary->name, sizeof(summary->name), "%s", options->job);
	for_each(word, options->command) {
		size_t at = MIN(summary->command_size, sizeof(summary->command));
		memcpy(summary->command + at, *word,
		       MIN(strlen(*word), sizeof(summary->command) - at));
		summary->command_size += strlen(*word) + 1;
	}
}

static int start_job(struct work *work)
{
	const struct request_options *options = &work->options;
	pid_t running[MAX_RUNNING_JOBS];

	if (jobs_running(running) == MAX_RUNNING_JOBS) {
		tell_outcome(work->caller, (struct outcome){OUTCOME_TOO_MANY_JOBS});
		return 0;
	}
	if (!options->numbers.kept_bytes || options->numbers.kept_bytes > MAX_JOB_OUTPUT)
		return EINVAL;
	struct job *job = malloc(sizeof(*job));
	if (!job)
		return ENOMEM;
	*job = (struct job){.reports = {-1, hear_subreaper, job},
			    .starter = -1,
			    .input = -1,
			    .has_terminal = work->request.flags & WITH_TERMINAL,
			    .deadline = {end_late_job, job}};
	describe(job, options);
	TAILQ_INSERT_HEAD(&jobs, job, entry);
	pid_t subreaper = launch(job, work);
	if (subreaper < 0) {
		free_job(job);
		return -subreaper;
	}
	job->subreaper = subreaper;
	buffer_add(&job->request, work->text->bytes, MIN(work->text->size, MAX_KEPT_REQUEST));
	job_log_mark(&job->log, options->numbers.bookmark);
	job->log.unwanted = work->request.flags & ENDS_UNREAD ? &job->deadline : NULL;
	job->starter = take_fd(&work->caller);
	watch_for(&job->reports, POLLIN);
	if (options->numbers.timeout_ms)
		timer_set(&job->deadline, (int64_t)options->numbers.timeout_ms);
	return 0;
}

int job_serve(struct work *work)
{
	struct job *job = find_job(&work->options);
	struct outcome outcome = {OUTCOME_NO_JOB};

	if (work->request.kind == REQUEST_JOB_LIST)
		return jobs_list_all(work);
	if (work->request.kind == REQUEST_RUNNING_JOBS)
		return jobs_list_running(work);
	if (work->request.kind == REQUEST_JOB)
		return job || !work->options.job ? EINVAL : start_job(work);
	if (job && job->starter < 0 && work->request.kind == REQUEST_LOGS)
		return job_log_read(&job->log, work);
	if (job && job->starter < 0 && work->request.kind == REQUEST_JOB_CONTROL)
		return job_control(job, work);
	if (job && job->starter < 0) {
		bool is_sent =
			job->group && kill(-job->group, (int)work->options.numbers.signal) == 0;
		outcome.kind = is_sent ? OUTCOME_RUNNING : OUTCOME_ENDED;
	}
	tell_outcome(work->caller, outcome);
	return 0;
}
