/* Jobs, from outside. All that there is of one is in the guest: see guest/job.c. */
#include <poll.h>
#include <sys/param.h>

#include "base/clock.h"
#include "sandbox/call/level.h"
#include "sandbox/session/use.h"

#define DEFAULT_JOB_OUTPUT (1 << 20)
#define MAX_JOB_NAME 31
#define MAX_LIST_BYTES (8 << 20)
#define ANSWER_WITHIN_MS 120000
/* A reader leaves the session this often, so that a pause, a fork or a snapshot gets its turn. */
#define READ_FOR_MS 1000
/* How long after a kill for lack of memory the end of a job may be its effect. */
#define KILL_SHOWS_WITHIN_MS 10000

/* For a request whose own output is of no interest. */
static const struct call_limits brief = {ANSWER_WITHIN_MS, .output = 1024};

static int check_options(const struct call *call, struct error *err)
{
	if (call->is_detailed)
		return refuse(err,
			      "--json: a job has no verdict; `session logs --follow` gives its "
			      "exit status");
	if (call->cpu_time.value)
		return refuse(err, "--cpu-time cannot go with --detach; --timeout can");
	if (call->max_output.set &&
	    (!call->max_output.value || call->max_output.value > MAX_JOB_OUTPUT))
		return refuse(err, "--max-output: a job keeps from 1 byte to 64M of each stream");
	return 0;
}

static uint32_t bytes_to_keep(const struct session *session, const struct call *call)
{
	optional_u64 given = call->max_output.set ? call->max_output : session->settings.max_output;

	return given.value ? MIN(given.value, MAX_JOB_OUTPUT) : DEFAULT_JOB_OUTPUT;
}

static void take_outcome(const struct guest *guest, struct job_handle *job)
{
	job->pid = guest->outcome.job.pid;
	job->has_terminal = guest->outcome.job.has_terminal;
}

int session_start_job(struct arena *arena, const struct session_address *address,
		      const struct call *call, struct job_handle *job, struct verdict *verdict,
		      struct error *err)
{
	auto_session struct session session = NO_SESSION;
	auto_guest struct guest guest = NO_GUEST;
	struct request_options options;
	struct call start = *call;

	job->name = NULL;
	*verdict = (struct verdict){};
	start.is_detached = true;
	start.streams[0] = start.streams[1] = start.streams[2] = -1;
	int result = check_options(call, err)
			     ?: session_admit(arena, address, &start, &session, &options, err);
	if (result < 0)
		return session_judge_refusal(&session, result, verdict, err);
	/* Never a count, which would begin again when the session loses its processes. */
	options.job = arena_printf(arena, "%.12s", sandbox_new_id(arena, "job"));
	options.numbers.timeout_ms = call->timeout.value;
	options.numbers.kept_bytes = bytes_to_keep(&session, call);
	options.numbers.bookmark = job->bookmark;
	const int flags =
		(call->takes_input ? WITH_INPUT : 0) | (call->ends_unread ? ENDS_UNREAD : 0);
	if (guest_open(&guest, &session.container, brief, err) < 0 ||
	    guest_ask(&guest, &start, REQUEST_JOB, flags, &options, verdict, err) < 0)
		return err->code;
	if (guest.outcome.kind == OUTCOME_RUNNING)
		job->name = options.job;
	take_outcome(&guest, job);
	return 0;
}

static int reach_job(struct arena *arena, const struct session_address *address, const char *job,
		     struct call_limits limits, struct session *session, struct guest *guest,
		     struct error *err)
{
	if (!*job || strlen(job) > MAX_JOB_NAME)
		return refuse(err, "\"%s\" is not the name of a job", job);
	return session_enter(arena, address, LOCK_SHARED, session, err)
		       ?: guest_open(guest, &session->container, limits, err);
}

/* What a reader takes from one request to the next. */
struct progress {
	struct request_options options;
	struct outcome outcome;
	uint64_t oom_kills;
	int64_t recent_kill_until;
};

/* A request's own verdict knows only of the kills since it began. */
static bool follows_a_kill(struct progress *progress, const struct guest *guest)
{
	uint64_t count = guest->meter.baseline.oom_kills;

	if (progress->options.numbers.resumes && count > progress->oom_kills)
		progress->recent_kill_until = clock_now_ms() + KILL_SHOWS_WITHIN_MS;
	progress->oom_kills = count;
	return clock_now_ms() < progress->recent_kill_until;
}

/* Enters the session for one request, and notes its outcome. */
static int read_part(struct arena *arena, const struct session_address *address,
		     struct progress *progress, const struct call *call, struct verdict *verdict,
		     struct error *err)
{
	const struct request_options *options = &progress->options;
	auto_session struct session session = NO_SESSION;
	auto_guest struct guest guest = NO_GUEST;

	if (reach_job(arena, address, options->job, (struct call_limits){ANSWER_WITHIN_MS},
		      &session, &guest, err) < 0 ||
	    (!options->numbers.resumes && !options->numbers.bookmark &&
	     guest_require(&guest, LEVEL_JOBS, "jobs", err) < 0))
		return err->code;
	int result = guest_ask(&guest, call, REQUEST_LOGS, 0, options, verdict, err);
	/* If the kill took the session's kernel, the one that came in its place knows no jobs. */
	if (follows_a_kill(progress, &guest) &&
	    (guest.outcome.kind == OUTCOME_NO_JOB ||
	     (result == 0 && guest_may_hide_kill(&guest, &guest.outcome)))) {
		verdict->hit[LIMIT_MEMORY] = true;
		verdict->exit_code = 0;
		verdict_set_fate(verdict, SIGKILL);
	} else if (result < 0) {
		return result;
	}
	progress->outcome = guest.outcome;
	guest_leave(&guest);
	session_leave(&session);
	return guest_deliver(&guest, call, verdict, err);
}

/* A job that says little would otherwise be followed long after `head` has left. */
static bool has_hung_up(int stream)
{
	return poll(&(struct pollfd){stream, 0}, 1, 0) > 0;
}

int session_read_job(struct arena *arena, const struct session_address *address,
		     const struct job_handle *job, bool follows, const struct call *call,
		     struct verdict *verdict, struct error *err)
{
	struct progress progress = {
		{{READ_FOR_MS, .follows = follows, .bookmark = job->bookmark}, job->name}};
	const struct outcome *outcome = &progress.outcome;
	bool has_gap = false;

	do {
		/* It may go on for days. */
		auto_arena struct arena scratch = {};
		if (read_part(&scratch, address, &progress, call, verdict, err) < 0)
			return err->code;
		verdict->message = verdict->message ? arena_string(arena, verdict->message) : NULL;
		verdict->unenforced = verdict->denied_syscalls = (string_list){};
		verdict->output[0].text = verdict->output[1].text = NULL;
		if (outcome->has_gap && !has_gap)
			warning("a part is left out: the job wrote it faster than it was read");
		has_gap |= outcome->has_gap;
		progress.options.numbers.resumes = true;
		memcpy(progress.options.numbers.positions, outcome->positions,
		       sizeof(outcome->positions));
	} while (outcome->kind == OUTCOME_MORE && !verdict->interrupted &&
		 !has_hung_up(call->streams[1]));
	if (!follows && !verdict->interrupted && !verdict->message)
		*verdict = (struct verdict){};
	return 0;
}

static struct listed_job read_summary(struct arena *arena, const struct job_summary *summary)
{
	size_t size = MIN(summary->command_size, sizeof(summary->command));
	const char *words = arena_copy(arena, summary->command, size);
	struct listed_job job = {arena_copy(arena, summary->name, MAX_JOB_NAME), "running", -1,
				 .is_cut_short = size < summary->command_size};
	struct verdict verdict = {};

	for (size_t at = 0; at < size; at += strlen(words + at) + 1)
		*array_push(arena, &job.command) = words + at;
	if (summary->kind == OUTCOME_RUNNING)
		return job;
	if (summary->kind == OUTCOME_TIMED_OUT)
		verdict_set_time_limit(&verdict, LIMIT_TIMEOUT);
	else
		verdict_set_fate(&verdict, summary->status);
	job.status = verdict_status_name(&verdict);
	job.exit_status = verdict_exit_status(&verdict);
	return job;
}

int session_control_job(struct arena *arena, const struct session_address *address,
			struct job_handle *job, enum job_action action, const struct call *call,
			struct error *err)
{
	const struct request_options options = {{.action = action, .bookmark = job->bookmark},
						job->name};
	auto_session struct session session = NO_SESSION;
	auto_guest struct guest guest = NO_GUEST;
	struct verdict verdict;

	if (reach_job(arena, address, job->name, brief, &session, &guest, err) < 0 ||
	    guest_require(&guest, LEVEL_JOB_CONTROL, "control of a job", err) < 0 ||
	    guest_ask(&guest, call, REQUEST_JOB_CONTROL, 0, &options, &verdict, err) < 0)
		return err->code;
	take_outcome(&guest, job);
	if (guest.outcome.kind == OUTCOME_RUNNING && !verdict.signal)
		return 0;
	if (guest.outcome.start_error == EUSERS)
		return fail_saying(err, -EAGAIN, "job %s has too many readers", job->name);
	if (guest.outcome.start_error)
		return fail(err, -guest.outcome.start_error, "job %s", job->name);
	return fail_saying(err, -EIO, "job %s: %s", job->name,
			   verdict_explanation(arena, &verdict) ?: "no answer");
}

/* For a request that names no job. Returns the kind of its outcome. */
static int inquire(struct session *session, enum request_kind kind, const char *what,
		   struct captured *output, struct error *err)
{
	const struct call_limits limits = {ANSWER_WITHIN_MS, .output = MAX_LIST_BYTES};
	struct container *container = &session->container;
	auto_guest struct guest guest = NO_GUEST;
	struct verdict verdict;

	if (guest_open(&guest, container, limits, err) < 0 ||
	    guest_require(&guest, kind == REQUEST_JOB_LIST ? LEVEL_JOB_LIST : LEVEL_JOB_CONTROL,
			  what, err) < 0 ||
	    guest_ask(&guest, &(struct call){.streams = {-1, -1, -1}}, kind, 0,
		      &(struct request_options){}, &verdict, err) < 0)
		return err->code;
	*output = verdict.output[0];
	if (guest.outcome.kind != OUTCOME_ENDED && !output->truncated)
		return (int)guest.outcome.kind;
	return fail_saying(err, -EIO, "ask session %s for %s: %s", container->id, what,
			   verdict_explanation(container->arena, &verdict) ?: "no answer");
}

static int ask_for_list(struct arena *arena, const struct session_address *address,
			enum request_kind kind, struct captured *list, struct error *err)
{
	auto_session struct session session = NO_SESSION;
	int result = session_enter(arena, address, LOCK_SHARED, &session, err)
			     ?: inquire(&session, kind, "a list of jobs", list, err);

	return MIN(result, 0);
}

int session_list_jobs(struct arena *arena, const struct session_address *address, job_list *jobs,
		      struct error *err)
{
	struct job_summary summary;
	struct captured list = {};

	if (ask_for_list(arena, address, REQUEST_JOB_LIST, &list, err) < 0)
		return err->code;
	if (list.size % sizeof(summary))
		return fail(err, -EPROTO, "list the jobs of session %s", address->id);
	for (size_t at = 0; at < list.size; at += sizeof(summary)) {
		memcpy(&summary, list.text + at, sizeof(summary));
		*array_push(arena, jobs) = read_summary(arena, &summary);
	}
	return 0;
}

int session_list_running_jobs(struct arena *arena, const struct session_address *address,
			      struct captured *packets, struct error *err)
{
	return ask_for_list(arena, address, REQUEST_RUNNING_JOBS, packets, err);
}

int session_is_quiet(struct session *session, struct error *err)
{
	int kind = inquire(session, REQUEST_QUIET, "its state", &(struct captured){}, err);

	return kind < 0 ? kind : kind == OUTCOME_READY;
}

int session_signal_job(struct arena *arena, const struct session_address *address, const char *job,
		       int signal, struct error *err)
{
	const struct request_options options = {{.signal = signal}, job};
	auto_session struct session session = NO_SESSION;
	auto_guest struct guest guest = NO_GUEST;
	struct verdict verdict;

	if (reach_job(arena, address, job, brief, &session, &guest, err) < 0 ||
	    guest_require(&guest, LEVEL_JOBS, "jobs", err) < 0 ||
	    guest_ask(&guest, &(struct call){.streams = {-1, -1, -1}}, REQUEST_SIGNAL, 0, &options,
		      &verdict, err) < 0)
		return err->code;
	if (guest.outcome.kind == OUTCOME_RUNNING)
		return 0;
	return fail_saying(err, -ESRCH, "job %s: %s", job, verdict.message ?: "it has ended");
}
