/*
 * The reader, the only process on the host that parses what a guest sends. It is nobody, and can do
 * no more than read and write the stream, the call's own streams and its socket to the caller.
 */
#include <signal.h>
#include <string.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "runtime/linux/seccomp/filter.h"
#include "sandbox/call/capture.h"
#include "sandbox/call/exchange.h"
#include "sandbox/call/reply.h"
#include "sandbox/stream/frame.h"
#include "sandbox/stream/stream.h"

#define MAX_MESSAGE_BYTES 4096

static const struct permission permissions[] = {
	{SYS_write}, {SYS_mremap}, {SYS_timer_settime}, {SYS_rt_sigprocmask}, {SYS_rt_sigreturn}};

struct reader {
	const struct reading *reading;
	struct watch caller;
	struct stream stream;
	struct answer answer;
	/* Each by its channel. */
	struct capture captures[CHANNEL_REPLY + 1];
	bool has_concluded, is_done;
};

static void tell(const struct reader *reader, struct frame frame, const void *bytes)
{
	struct iovec parts[] = {{&frame, sizeof(frame)}, {(void *)bytes, frame.size}};
	const struct msghdr message = {.msg_iov = parts, .msg_iovlen = 2};

	if (TEMP_FAILURE_RETRY(sendmsg(reader->caller.fd, &message, MSG_NOSIGNAL)) < 0)
		_exit(1);
}

static void tell_text(const struct reader *reader, int channel, struct reply_text text,
		      uint64_t total)
{
	struct frame frame = {.type = FRAME_DATA, .channel = channel};

	for (size_t at = 0; at < text.size; at += frame.size) {
		frame.size = MIN(text.size - at, FRAME_MAX_BYTES);
		tell(reader, frame, text.bytes + at);
	}
	if (total || channel >= CHANNEL_FIELDS)
		tell(reader,
		     (struct frame){.type = FRAME_CLOSE, .channel = channel, .amount = total},
		     NULL);
}

static void tell_reply(struct reader *reader)
{
	static const char *const unreadable[REPLY_FIELDS] = {
		NULL, "SessionError", "the interpreter's reply could not be read",
		"SessionError: the interpreter's reply could not be read\n"};
	const struct buffer *written = &reader->captures[CHANNEL_REPLY].ready;
	size_t limit = reader->reading->field_limit;
	struct reply reply = {{{written->bytes, written->size}}};
	struct reply_text *lines = &reply.of[REPLY_OUTPUTS];
	auto_buffer struct buffer outputs = {};

	if (limit && !reply_parse(written->bytes, written->size, limit, &reply))
		for (int field = REPLY_ERROR_TYPE; field <= REPLY_TRACEBACK; field++)
			reply.of[field] =
				(struct reply_text){unreadable[field], strlen(unreadable[field])};
	if (lines->bytes && !reply_rewrite_outputs(*lines, &outputs))
		reply.of[REPLY_IS_CUT].bytes = "";
	*lines = (struct reply_text){outputs.bytes, outputs.size};
	for (int field = 0; field < REPLY_FIELDS; field++)
		if (reply.of[field].bytes)
			tell_text(reader, CHANNEL_FIELDS + field, reply.of[field], 0);
}

/* What is sure to be kept goes to the channel's descriptor at once, if it has one. */
static int pass_on(struct reader *reader, int number, size_t received)
{
	struct buffer *ready = &reader->captures[number].ready;
	bool is_kept = number == CHANNEL_REPLY || reader->reading->streams[number] < 0;
	size_t size = is_kept ? 0 : ready->size;
	int result =
		channel_deliver(&reader->stream.channels[number], received, ready->bytes, size);

	buffer_consume(ready, size);
	return result;
}

static void conclude(struct reader *reader)
{
	if (reader->has_concluded)
		return;
	reader->has_concluded = true;
	pump_stop(&reader->stream.channels[CHANNEL_INPUT].pump);
	for (int number = CHANNEL_OUTPUT; number <= CHANNEL_ERROR; number++) {
		struct capture *capture = &reader->captures[number];
		capture_end(capture);
		if (reader->reading->streams[number] >= 0) {
			pump_feed(&reader->stream.channels[number].pump, capture->ready.bytes,
				  capture->ready.size);
			buffer_release(&capture->ready);
		}
		tell_text(reader, number,
			  (struct reply_text){capture->ready.bytes, capture->ready.size},
			  capture->total);
		channel_close(&reader->stream.channels[number]);
	}
}

static int on_frame(void *context, const struct frame *frame, const char *bytes)
{
	struct reader *reader = context;
	bool is_running =
		request_has_outcome(reader->answer.request.kind) && !reader->has_concluded;

	if (!answer_accepts(&reader->answer, frame, bytes))
		return -EPROTO;
	if (is_running && frame->type == FRAME_DATA) {
		capture_add(&reader->captures[frame->channel], bytes, frame->size);
		return pass_on(reader, frame->channel, frame->size);
	}
	if (is_running && frame->type == FRAME_CLOSE) {
		if (frame->channel == CHANNEL_INPUT)
			channel_close(&reader->stream.channels[CHANNEL_INPUT]);
		return 0;
	}
	tell(reader, *frame, bytes);
	if (frame->type == FRAME_OUTCOME)
		conclude(reader);
	if (frame->type == FRAME_OUTCOME && frame->outcome.kind == OUTCOME_READY)
		tell_reply(reader);
	reader->is_done = frame->type == FRAME_DONE;
	return 0;
}

static void on_closed(void *context, int error)
{
	struct reader *reader = context;

	stream_close(&reader->stream);
	if (reader->is_done)
		return;
	conclude(reader);
	tell(reader, (struct frame){.type = FRAME_DONE, .done = {error}}, NULL);
	reader->is_done = true;
}

static void hear_caller(void *context)
{
	struct reader *reader = context;
	struct frame frame;

	if (recv(reader->caller.fd, &frame, sizeof(frame), 0) != sizeof(frame))
		_exit(0);
	stream_send(&reader->stream, frame, NULL);
}

static void open_channels(struct reader *reader)
{
	const struct reading *reading = reader->reading;
	struct channel *channels = reader->stream.channels;

	for (int number = 0; number < 3; number++) {
		int fd = reading->streams[number];
		/* The same descriptor may be given twice. */
		channels[number].pump = (struct pump){
			.is_shared = true, .borrows_source = true, .borrows_sink = true};
		reader->captures[number].limit = reading->output_limit;
		if (fd >= 0)
			(number ? channel_receive_into : channel_send_from)(&channels[number], fd);
		if (number != reading->streams[0] && number != reading->streams[1] &&
		    number != reading->streams[2])
			close(number);
	}
	/* A capture keeps half of its limit at the start. */
	reader->captures[CHANNEL_REPLY].limit =
		2 * (reading->field_limit ? reply_max_bytes(reading->field_limit) + 1
					  : MAX_MESSAGE_BYTES);
	if (reading->streams[0] < 0 && reader->answer.request.kind == REQUEST_COMMAND)
		stream_send(&reader->stream,
			    (struct frame){.type = FRAME_CLOSE, .channel = CHANNEL_INPUT}, NULL);
}

void reader_run(const struct exchange *exchange, const struct reading *reading, int caller)
{
	struct reader reader = {reading,
				{caller, hear_caller, &reader},
				{on_frame, NULL, on_closed, &reader},
				{exchange->request}};
	const struct pump *output = &reader.stream.channels[CHANNEL_OUTPUT].pump;
	const struct pump *errors = &reader.stream.channels[CHANNEL_ERROR].pump;
	sigset_t blocked;

	/* What a terminal sends to the whole group is for the caller to act on. */
	sigfillset(&blocked);
	sigprocmask(SIG_SETMASK, &blocked, NULL);
	prctl(PR_SET_NAME, "runcage-reader");
	stream_open(&reader.stream, exchange->stream);
	open_channels(&reader);
	if (confine(permissions, COUNT_OF(permissions), &(struct error){}) < 0)
		return;
	watch_for(&reader.caller, POLLIN);
	while (!reader.is_done || output->is_running || errors->is_running)
		loop_turn();
	/* A reader that has left wanted no more. */
	int failure = output->write_error == EPIPE ? 0 : output->write_error;
	if (!failure && errors->write_error != EPIPE)
		failure = errors->write_error;
	tell(&reader, (struct frame){.type = FRAME_DONE, .done = {-failure}}, NULL);
}
