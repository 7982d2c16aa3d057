/* A job's input, its terminal and its bookmarks: see enum job_action. */
#include <fcntl.h>
#include <sys/ioctl.h>

#include "base/cleanup.h"
#include "sandbox/guest/job.h"
#include "sandbox/guest/process.h"

struct feeder {
	struct pump pump;
	struct watch caller;
	struct outcome outcome;
};

static void end_feeding(void *context)
{
	struct feeder *feeder = context;

	if (feeder->pump.write_error)
		feeder->outcome = (struct outcome){OUTCOME_ENDED, feeder->pump.write_error};
	pump_stop(&feeder->pump);
	tell_outcome(feeder->caller.fd, feeder->outcome);
	watch_close(&feeder->caller);
	free(feeder);
}

/* The outcome waits until the job's pipe has taken all, so input arrives in the order sent. */
static int feed(const struct job *job, struct work *work)
{
	auto_close int sink = fcntl(job->input, F_DUPFD_CLOEXEC, 0);
	struct feeder *feeder = sink < 0 ? NULL : malloc(sizeof(*feeder));

	if (!feeder)
		return job->input < 0 ? EPIPE : errno;
	*feeder = (struct feeder){{.ended = end_feeding, .context = feeder},
				  {take_fd(&work->caller), end_feeding, feeder},
				  job_outcome(job)};
	fcntl(work->channels[CHANNEL_INPUT], F_SETFL, O_NONBLOCK);
	pump_start(&feeder->pump, take_fd(&work->channels[CHANNEL_INPUT]), take_fd(&sink));
	watch_for(&feeder->caller, POLLIN);
	return 0;
}

int job_control(struct job *job, struct work *work)
{
	const struct terminal_size size = work->request.terminal;
	uint32_t action = work->options.numbers.action, bookmark = work->options.numbers.bookmark;

	if (!job->subreaper && action != JOB_UNMARK) {
		tell_outcome(work->caller, (struct outcome){OUTCOME_NO_JOB});
		return 0;
	}
	switch (action) {
	case JOB_MARK:
		if (!job_log_mark(&job->log, bookmark))
			return EUSERS;
		break;
	case JOB_UNMARK:
		job_log_unmark(&job->log, bookmark);
		break;
	case JOB_FEED:
		return feed(job, work);
	case JOB_END_INPUT:
		if (job->has_terminal)
			return EOPNOTSUPP;
		close_fd(&job->input);
		break;
	case JOB_RESIZE:
		if (ioctl(job->input, TIOCSWINSZ, &(struct winsize){size.rows, size.columns}) < 0)
			return ENOTTY;
		break;
	default:
		return EINVAL;
	}
	tell_outcome(work->caller, job_outcome(job));
	return 0;
}
