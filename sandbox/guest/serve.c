#include "sandbox/guest/serve.h"

#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "sandbox/guest/changes.h"
#include "sandbox/guest/folder.h"
#include "sandbox/guest/transfer.h"

/* One request. It lasts until its stream is closed and its work has ended. */
struct task {
	struct stream stream;
	struct buffer text;
	struct request request;
	enum {
		AWAITED,
		RUNNING,
		SENDING,
		RECEIVING
	} stage;
	struct watch outcome;
	struct timer purge;
	struct transfer transfer;
};

static const struct runner *runner;
static size_t task_count;

void serve_prepare(const struct runner *chosen)
{
	runner = chosen;
}

bool serve_is_busy(void)
{
	return task_count > 0;
}

static void free_task(struct task *task)
{
	stream_close(&task->stream);
	transfer_close(&task->transfer);
	buffer_release(&task->text);
	free(task);
	task_count--;
}

static void send_changes(struct task *task)
{
	const struct request *request = &task->request;
	struct transfer *transfer = &task->transfer;
	entry_list changes = {};

	if (request->flags & TRACKS_CHANGES)
		transfer->moment =
			changes_look(request->flags & IS_LAST, request->flags & SENDS_ENTRIES);
	if (request->flags & SENDS_ENTRIES)
		changes = changes_since(&transfer->arena, request->since);
	if (changes.count)
		transfer->workspace = folder_open(false);
	task->stage = SENDING;
	transfer_send(transfer, request, changes);
}

/* A server in the background should not die of its next line. */
static void discard_rest(struct pump *pump)
{
	if (pump->take && pump->is_running) {
		watch_for(&pump->source, 0);
		runner->discard(take_fd(&pump->source.fd));
	}
	pump_stop(pump);
}

/* Takes what each pipe holds now. */
static void release_channels(struct task *task)
{
	for_each_in_array(channel, task->stream.channels) {
		if (channel->pump.take)
			pump_flush(&channel->pump);
		discard_rest(&channel->pump);
	}
}

static void conclude(struct task *task, struct outcome outcome)
{
	watch_close(&task->outcome);
	timer_stop(&task->purge);
	release_channels(task);
	stream_send(&task->stream, (struct frame){.type = FRAME_OUTCOME, .outcome = outcome}, NULL);
	if (outcome.kind == OUTCOME_BUSY || outcome.kind == OUTCOME_NO_INTERPRETER)
		task->request.flags = 0;
	/* The caller's clock runs until it has this. */
	stream_flush(&task->stream);
}

static void on_outcome(void *context)
{
	struct outcome outcome = {.status = SIGKILL};
	struct task *task = context;

	runner->read_outcome(task->outcome.fd, &outcome);
	conclude(task, outcome);
	if (task->stream.reading.fd < 0)
		free_task(task);
	else
		send_changes(task);
}

static void purge(void *task)
{
	(void)task;
	runner->purge();
}

static void cancel(struct task *task)
{
	if (task->stage != RUNNING || task->purge.is_set)
		return;
	shutdown(task->outcome.fd, SHUT_WR);
	timer_set(&task->purge, PURGE_AFTER_MS);
}

static void resize(struct task *task, struct terminal_size size)
{
	const struct pump *output = &task->stream.channels[CHANNEL_OUTPUT].pump;

	if (output->is_running)
		ioctl(output->source.fd, TIOCSWINSZ, &(struct winsize){size.rows, size.columns});
}

int make_terminal(struct terminal_size size, int *master, int *slave)
{
	*master = open_at(AT_FDCWD, "/dev/ptmx", O_RDWR | O_NONBLOCK);
	if (*master < 0 || unlockpt(*master) < 0)
		return *master < 0 ? *master : or_errno(-1);
	ioctl(*master, TIOCSWINSZ, &(struct winsize){size.rows, size.columns});
	*slave = open_at(AT_FDCWD, ptsname(*master) ?: "", O_RDWR);
	return *slave < 0 ? *slave : 0;
}

static int open_terminal(struct task *task, struct work *work)
{
	struct channel *channels = task->stream.channels;
	auto_close int master = -1;
	int input = make_terminal(task->request.terminal, &master, &work->channels[0])
			    ?: or_errno(fcntl(master, F_DUPFD_CLOEXEC, 0));

	if (input < 0)
		return input;
	channels[CHANNEL_INPUT].pump.to_terminal = true;
	channel_receive_into(&channels[CHANNEL_INPUT], input);
	channel_send_from(&channels[CHANNEL_OUTPUT], take_fd(&master));
	return 0;
}

static bool is_for_interpreter(const struct request *request)
{
	return request->kind == REQUEST_INTERPRETER || request->kind == REQUEST_CELL;
}

static bool is_cell_output(const struct task *task, int number)
{
	return task->request.kind == REQUEST_CELL && runner->is_inside &&
	       (number == CHANNEL_OUTPUT || number == CHANNEL_ERROR);
}

static void read_channel_from(struct channel *channel, int pipe)
{
	channel_send_from(channel, pipe);
	/* The caller has no use for its end, and is not woken for it. */
	channel->pump.ended = NULL;
}

static int open_pipes(struct task *task, struct work *work)
{
	bool has_text = is_for_interpreter(&task->request) || !runner->is_inside;
	struct channel *channels = task->stream.channels;

	for (int number = 0; number < (has_text ? CHANNEL_FILE : CHANNEL_TEXT); number++) {
		bool goes_in = number == CHANNEL_INPUT || number == CHANNEL_TEXT;
		int ends[2];
		if (is_cell_output(task, number))
			continue;
		if (pipe2(ends, O_CLOEXEC) < 0)
			return or_errno(-1);
		work->channels[number] = ends[!goes_in];
		fcntl(ends[goes_in], F_SETFL, O_NONBLOCK);
		(goes_in ? channel_receive_into : read_channel_from)(&channels[number],
								     ends[goes_in]);
	}
	channels[CHANNEL_TEXT].pump.ended = NULL;
	pump_feed(&channels[CHANNEL_TEXT].pump, task->text.bytes, task->text.size);
	pump_finish(&channels[CHANNEL_TEXT].pump);
	if (task->request.kind != REQUEST_COMMAND && task->request.kind != REQUEST_JOB_CONTROL)
		pump_stop(&channels[CHANNEL_INPUT].pump);
	return 0;
}

static int read_options(struct arena *arena, struct work *work)
{
	const struct buffer *text = work->text;

	if (is_for_interpreter(&work->request))
		return 0;
	if (work->request.kind != REQUEST_COMMAND || work->request.flags & HAS_OPTIONS)
		return request_options_read(arena, text, &work->options) ? 0 : -EINVAL;
	for (size_t at = 0; at < text->size; at += strlen(text->bytes + at) + 1)
		*array_push(arena, &work->options.command) = text->bytes + at;
	return 0;
}

static void run(struct task *task)
{
	/* A job's terminal is its own. */
	bool has_terminal =
		task->request.kind == REQUEST_COMMAND && task->request.flags & WITH_TERMINAL;
	auto_arena struct arena arena = {};
	struct work work = {
		task->request, &task->text, {-1, -1, -1, -1, -1}, .cell_output = {-1, -1}};
	int ends[2] = {-1, -1};
	int result = or_errno(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends));

	task->stage = RUNNING;
	task->outcome.fd = ends[0];
	work.caller = ends[1];
	result = result
			 ?: read_options(&arena, &work)
			 ?: (has_terminal ? open_terminal : open_pipes)(task, &work);
	int start_error = result < 0 ? -result : runner->start(&work);
	close_fd(&work.caller);
	for_each_in_array(end, work.channels)
		close_fd(end);
	for (int i = 0; i < 2; i++)
		if (work.cell_output[i] >= 0)
			read_channel_from(&task->stream.channels[CHANNEL_OUTPUT + i],
					  work.cell_output[i]);
	watch_for(&task->outcome, POLLIN);
	if (start_error) {
		conclude(task, (struct outcome){.start_error = start_error});
		send_changes(task);
	}
}

static void send_level(struct task *task)
{
	task->transfer.count = LEVEL_JOB_CONTROL;
	transfer_end(&task->transfer, 0);
}

static void begin(struct task *task, const struct request *request)
{
	const struct buffer *text = &task->text;

	task->request = *request;
	int64_t last_look = 0;
	if (request->kind == REQUEST_GET || request->kind == REQUEST_PUT)
		task->transfer.workspace =
			request->flags & FROM_ROOT && runner->is_inside ? -1 : folder_open(true);
	if (request->flags & MAKES_WORKSPACE)
		folder_find(true);
	if (request->flags & (TRACKS_CHANGES | PREPARES_CHANGES))
		last_look = changes_begin(runner->is_inside,
					  request->flags & (SENDS_ENTRIES | PREPARES_CHANGES));
	task->request.since = request->since ?: last_look;
	for (size_t at = 0; request->kind == REQUEST_CHANGES && at < text->size;
	     at += strlen(text->bytes + at) + 1)
		changes_accept(text->bytes + at);
	task->stage = request->kind == REQUEST_PUT ? RECEIVING : SENDING;
	if (request_has_outcome(request->kind))
		run(task);
	else if (request->kind == REQUEST_GET)
		transfer_send_tree(&task->transfer, request, buffer_text(text));
	else if (request->kind == REQUEST_PUT)
		transfer_expect(&task->transfer, request, runner->is_inside);
	else if (request->kind == REQUEST_CHANGES)
		send_changes(task);
	else if (request->kind == REQUEST_LEVEL)
		send_level(task);
	else
		transfer_end(&task->transfer, -EOPNOTSUPP);
}

/* The stream ends here, and its socket carries a connection or the file tool's packets. */
static int hand_over(struct task *task, const struct request *request)
{
	watch_for(&task->stream.reading, 0);
	runner->take_over(take_fd(&task->stream.reading.fd), request, &task->text);
	task->stage = SENDING;
	return -ECANCELED;
}

static int on_frame(void *context, const struct frame *frame, const char *bytes)
{
	struct task *task = context;
	struct channel *input = &task->stream.channels[CHANNEL_INPUT];

	if (task->stage == RECEIVING) {
		transfer_receive(&task->transfer, frame, bytes);
	} else if (task->stage == AWAITED && frame->type == FRAME_REQUEST) {
		if (runner->take_over && (frame->request.kind == REQUEST_CONNECT ||
					  frame->request.kind == REQUEST_FILES))
			return hand_over(task, &frame->request);
		begin(task, &frame->request);
	} else if (task->stage == AWAITED) {
		if (frame->channel != CHANNEL_TEXT || task->text.size > MAX_TEXT_BYTES)
			return -EPROTO;
		buffer_add(&task->text, bytes, frame->size);
	} else if (frame->type == FRAME_DATA) {
		return task->stage == RUNNING
			       ? channel_deliver(input, frame->size, bytes, frame->size)
			       : 0;
	} else if (frame->type == FRAME_CLOSE && is_cell_output(task, frame->channel)) {
		discard_rest(&task->stream.channels[frame->channel].pump);
	} else if (frame->type == FRAME_CLOSE && frame->channel != CHANNEL_FILE) {
		channel_close(&task->stream.channels[frame->channel]);
		/* A terminal whose output nobody takes is hung up, or its writers would block. */
		if (input->pump.to_terminal && frame->channel == CHANNEL_OUTPUT)
			pump_stop(&input->pump);
	} else if (frame->type == FRAME_RESIZE) {
		resize(task, frame->terminal);
	} else if (frame->type == FRAME_CANCEL) {
		cancel(task);
	}
	return 0;
}

static void on_drained(void *context)
{
	struct task *task = context;

	if (task->transfer.is_done)
		free_task(task);
	else if (task->stage == SENDING)
		transfer_send_more(&task->transfer);
}

static void on_closed(void *context, int error)
{
	struct task *task = context;

	(void)error;
	/* A stream with no request is a knock: a dump follows as soon as it is closed. */
	if (task->stage == AWAITED) {
		changes_rest();
		folder_let_go();
		if (runner->wind_up)
			runner->wind_up(task->stream.reading.fd);
	}
	stream_close(&task->stream);
	if (task->stage != RUNNING) {
		free_task(task);
		return;
	}
	release_channels(task);
	cancel(task);
}

void serve_stream(int socket)
{
	struct task *task = calloc(1, sizeof(*task));

	if (!task)
		abort();
	task->stream = (struct stream){on_frame, on_drained, on_closed, task};
	task->outcome = (struct watch){-1, on_outcome, task};
	task->purge = (struct timer){purge, task};
	stream_open(&task->stream, socket);
	transfer_open(&task->transfer, &task->stream);
	task_count++;
}
