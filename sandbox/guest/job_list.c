/* The two lists of jobs. */
#include "base/cleanup.h"
#include "base/file.h"
#include "sandbox/guest/job.h"
#include "sandbox/guest/process.h"
#include "sandbox/stream/packet.h"

struct list_reader {
	struct pump pump;
	int caller;
};

static void end_list(void *context)
{
	struct list_reader *reader = context;

	tell_outcome(reader->caller, (struct outcome){OUTCOME_RUNNING});
	close(reader->caller);
	free(reader);
}

/* By a pump, since it may be more than the pipe holds. */
static int send_list(struct work *work, const struct buffer *list)
{
	struct list_reader *reader = malloc(sizeof(*reader));

	if (!reader)
		return ENOMEM;
	*reader = (struct list_reader){{.ended = end_list, .context = reader},
				       take_fd(&work->caller)};
	fcntl(work->channels[CHANNEL_OUTPUT], F_SETFL, O_NONBLOCK);
	pump_start(&reader->pump, -1, take_fd(&work->channels[CHANNEL_OUTPUT]));
	pump_feed(&reader->pump, list->bytes, list->size);
	pump_finish(&reader->pump);
	return 0;
}

static int compare_ages(const void *one, const void *other)
{
	return (*(struct job *const *)one)->number < (*(struct job *const *)other)->number ? -1 : 1;
}

int jobs_list_all(struct work *work)
{
	auto_arena struct arena arena = {};
	auto_buffer struct buffer list = {};
	ARRAY(struct job *) started = {};
	struct job *job;

	TAILQ_FOREACH(job, &jobs, entry)
		if (job->starter < 0)
			*array_push(&arena, &started) = job;
	if (started.count)
		qsort(started.items, started.count, sizeof(*started.items), compare_ages);
	for_each(each, started) {
		struct job_summary summary = (*each)->summary;
		summary.kind = (*each)->log.outcome.kind;
		summary.status = (*each)->log.outcome.status;
		buffer_add(&list, &summary, sizeof(summary));
	}
	return send_list(work, &list);
}

int jobs_list_running(struct work *work)
{
	auto_buffer struct buffer list = {};
	struct job *job;

	TAILQ_FOREACH_REVERSE(job, &jobs, job_queue, entry)
		if (job->subreaper && job->starter < 0)
			packet_write(&(struct packet){job->pid, job->request}, &list);
	return send_list(work, &list);
}
