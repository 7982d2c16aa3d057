#include "sandbox/guest/job_log.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "sandbox/guest/process.h"

/* Longer than a caller may wait for its own reader, or for a dump. */
#define BOOKMARK_LAPSES_MS 120000

struct log_reader {
	struct job_log *log;
	struct watch caller, pipes[2];
	struct timer time_is_up;
	/* The next byte of each stream, and where to stop. */
	uint64_t positions[2], ends[2];
	uint32_t bookmark;
	bool has_gap;
	/* What it is told when it gets there. */
	struct outcome outcome;
	LIST_ENTRY(log_reader) entry;
};

static uint64_t oldest_kept(const struct log_stream *stream)
{
	return stream->total - MIN(stream->total, stream->log->size);
}

static bool is_marked(const struct job_log *log)
{
	for_each_in_array(bookmark, log->bookmarks)
		if (bookmark->lapse.is_set)
			return true;
	return false;
}

/* Half of the ring stays free, for what the job's pipes hold when it ends. */
static void pace(void *context)
{
	struct job_log *log = context;

	for (int i = 0; i < 2; i++) {
		bool is_ahead = false;
		for_each_in_array(bookmark, log->bookmarks)
			is_ahead |= bookmark->lapse.is_set &&
				    log->streams[i].total - bookmark->positions[i] > log->size / 2;
		pump_hold(&log->streams[i].pump, is_ahead);
	}
	if (log->unwanted && !is_marked(log) && log->outcome.kind == OUTCOME_RUNNING) {
		timer_set(log->unwanted, 0);
		log->unwanted = NULL;
	}
}

struct bookmark *job_log_bookmark(struct job_log *log, uint32_t number)
{
	for_each_in_array(bookmark, log->bookmarks)
		if (number && bookmark->number == number)
			return bookmark;
	return NULL;
}

struct bookmark *job_log_mark(struct job_log *log, uint32_t number)
{
	struct bookmark *found = job_log_bookmark(log, number), *spare = NULL;

	for_each_in_array(bookmark, log->bookmarks)
		if (!bookmark->lapse.is_set && (!spare || !bookmark->number))
			spare = bookmark;
	if (number && !found && spare) {
		*spare = (struct bookmark){
			number, {log->streams[0].total, log->streams[1].total}, {pace, log}};
		found = spare;
	}
	if (found)
		timer_set(&found->lapse, BOOKMARK_LAPSES_MS);
	return found;
}

void job_log_unmark(struct job_log *log, uint32_t number)
{
	struct bookmark *bookmark = job_log_bookmark(log, number);

	if (!bookmark)
		return;
	timer_stop(&bookmark->lapse);
	bookmark->number = 0;
	pace(log);
}

bool job_log_is_wanted(const struct job_log *log)
{
	return is_marked(log) || !LIST_EMPTY(&log->readers);
}

static void dismiss(struct log_reader *reader, struct outcome outcome)
{
	for (int i = 0; i < 2; i++) {
		outcome.positions[i] = reader->positions[i];
		watch_close(&reader->pipes[i]);
	}
	if (outcome.kind != OUTCOME_MORE && outcome.kind != OUTCOME_RUNNING)
		job_log_unmark(reader->log, reader->bookmark);
	outcome.has_gap = reader->has_gap;
	tell_outcome(reader->caller.fd, outcome);
	watch_close(&reader->caller);
	timer_stop(&reader->time_is_up);
	LIST_REMOVE(reader, entry);
	free(reader);
}

static void interrupt(void *reader)
{
	dismiss(reader, (struct outcome){OUTCOME_MORE});
}

/* False if nobody takes the stream any more. */
static bool send_stream(struct log_reader *reader, int number)
{
	const struct log_stream *stream = &reader->log->streams[number];
	uint64_t *position = &reader->positions[number];
	uint64_t end = MIN(stream->total, reader->ends[number]);
	int written = 0;

	if (*position < MIN(end, oldest_kept(stream))) {
		reader->has_gap = true;
		*position = oldest_kept(stream);
	}
	while (written >= 0 && *position < end) {
		size_t at = *position % reader->log->size;
		written = or_errno(write(reader->pipes[number].fd, stream->bytes + at,
					 MIN(end - *position, reader->log->size - at)));
		*position += MAX(written, 0);
	}
	watch_for(&reader->pipes[number], *position < end ? POLLOUT : 0);
	return written >= 0 || written == -EAGAIN;
}

static void send_more(void *context)
{
	struct log_reader *reader = context;
	struct bookmark *bookmark = job_log_bookmark(reader->log, reader->bookmark);
	bool is_taken = send_stream(reader, 0) && send_stream(reader, 1);

	if (bookmark) {
		memcpy(bookmark->positions, reader->positions, sizeof(reader->positions));
		pace(reader->log);
	}
	if (!is_taken)
		dismiss(reader, (struct outcome){OUTCOME_RUNNING});
	else if (reader->positions[0] >= reader->ends[0] && reader->positions[1] >= reader->ends[1])
		dismiss(reader, reader->outcome);
}

static void send_to_all(struct job_log *log)
{
	for (struct log_reader *reader = LIST_FIRST(&log->readers), *next; reader; reader = next) {
		next = LIST_NEXT(reader, entry);
		send_more(reader);
	}
}

static void keep(void *context, const char *bytes, size_t size)
{
	struct log_stream *stream = context;

	for (size_t part; size; bytes += part, size -= part) {
		size_t at = stream->total % stream->log->size;
		part = MIN(size, stream->log->size - at);
		memcpy(stream->bytes + at, bytes, part);
		stream->total += part;
		send_to_all(stream->log);
	}
	pace(stream->log);
}

static void stop_at_present(struct log_reader *reader)
{
	reader->outcome = reader->log->outcome;
	for (int i = 0; i < 2; i++)
		reader->ends[i] = MIN(reader->ends[i], reader->log->streams[i].total);
}

int job_log_read(struct job_log *log, struct work *work)
{
	const struct request_options *options = &work->options;
	const struct bookmark *bookmark = job_log_mark(log, options->numbers.bookmark);
	struct log_reader *reader = malloc(sizeof(*reader));

	if (!reader)
		return ENOMEM;
	*reader = (struct log_reader){log,
				      {take_fd(&work->caller), interrupt, reader},
				      .time_is_up = {interrupt, reader},
				      .ends = {UINT64_MAX, UINT64_MAX},
				      .bookmark = options->numbers.bookmark};
	LIST_INSERT_HEAD(&log->readers, reader, entry);
	for (int i = 0; i < 2; i++) {
		const struct log_stream *stream = &log->streams[i];
		uint32_t behind = (uint32_t)stream->total - options->numbers.positions[i];
		reader->positions[i] = options->numbers.resumes
					       ? stream->total - MIN(behind, stream->total)
					       : oldest_kept(stream);
		if (bookmark)
			reader->positions[i] = bookmark->positions[i];
		reader->pipes[i] = (struct watch){take_fd(&work->channels[CHANNEL_OUTPUT + i]),
						  send_more, reader};
		fcntl(reader->pipes[i].fd, F_SETFL, O_NONBLOCK);
	}
	watch_for(&reader->caller, POLLIN);
	if (options->numbers.timeout_ms)
		timer_set(&reader->time_is_up, (int64_t)options->numbers.timeout_ms);
	if (!options->numbers.follows || log->outcome.kind != OUTCOME_RUNNING)
		stop_at_present(reader);
	send_more(reader);
	return 0;
}

int job_log_open(struct job_log *log, size_t size, int sources[2])
{
	char *bytes = mmap(NULL, 2 * size, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (bytes == MAP_FAILED)
		return or_errno(-1);
	/* Or each subreaper would keep the output as it was when that began. */
	madvise(bytes, 2 * size, MADV_DONTFORK);
	*log = (struct job_log){.size = size, .outcome = {OUTCOME_RUNNING}};
	for (int i = 0; i < 2; i++) {
		struct log_stream *stream = &log->streams[i];
		*stream = (struct log_stream){
			log, {.take = keep, .context = stream}, bytes + i * size};
		if (sources[i] >= 0)
			pump_start(&stream->pump, take_fd(&sources[i]), -1);
	}
	return 0;
}

void job_log_end(struct job_log *log, struct outcome outcome)
{
	struct log_reader *reader;

	for_each_in_array(stream, log->streams)
		pump_flush(&stream->pump);
	log->outcome = outcome;
	LIST_FOREACH(reader, &log->readers, entry)
	stop_at_present(reader);
	send_to_all(log);
}

size_t job_log_bytes_kept(const struct job_log *log)
{
	return MIN(log->streams[0].total, log->size) + MIN(log->streams[1].total, log->size);
}

void job_log_close(struct job_log *log)
{
	for_each_in_array(bookmark, log->bookmarks)
		timer_stop(&bookmark->lapse);
	for_each_in_array(stream, log->streams) {
		if (stream->pump.is_running) {
			watch_for(&stream->pump.source, 0);
			discard_output(take_fd(&stream->pump.source.fd));
		}
		pump_stop(&stream->pump);
	}
	if (log->size)
		munmap(log->streams[0].bytes, 2 * log->size);
}
