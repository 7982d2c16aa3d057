#include "sandbox/stream/stream.h"

#include <string.h>
#include <sys/socket.h>

#define WINDOW (256 << 10)
/* Beyond the window, a sender may empty its pipes once, when the command has ended. */
#define MAX_QUEUED (8 << 20)

int frame_parse(const char *bytes, size_t size, struct frame *frame)
{
	if (size < sizeof(*frame))
		return 0;
	memcpy(frame, bytes, sizeof(*frame));
	bool has_bytes = frame->type == FRAME_DATA || frame->type == FRAME_ENTRY;
	if (frame->version != STREAM_VERSION || frame->type >= FRAME_TYPES ||
	    frame->channel >= CHANNELS || frame->size > (has_bytes ? FRAME_MAX_BYTES : 0))
		return -EPROTO;
	return size - sizeof(*frame) < frame->size ? 0 : (int)(sizeof(*frame) + frame->size);
}

void frame_add(struct buffer *out, struct frame frame, const void *bytes)
{
	frame.version = STREAM_VERSION;
	buffer_add(out, &frame, sizeof(frame));
	if (frame.size)
		buffer_add(out, bytes, frame.size);
}

void stream_close(struct stream *stream)
{
	watch_for(&stream->writing, 0);
	stream->writing.fd = -1;
	watch_close(&stream->reading);
	buffer_release(&stream->received);
	buffer_release(&stream->unsent);
}

void stream_send(struct stream *stream, struct frame frame, const void *bytes)
{
	if (stream->writing.fd < 0)
		return;
	frame_add(&stream->unsent, frame, bytes);
	watch_for(&stream->writing, POLLOUT);
}

void stream_flush(struct stream *stream)
{
	struct buffer *unsent = &stream->unsent;

	if (!unsent->size)
		return;
	ssize_t size =
		send(stream->writing.fd, unsent->bytes, unsent->size, MSG_DONTWAIT | MSG_NOSIGNAL);
	/* After a failure there may still be frames to read, and then the end shows. */
	if (size >= 0 || (errno != EAGAIN && errno != EINTR))
		buffer_consume(unsent, size >= 0 ? (size_t)size : unsent->size);
}

static void on_writable(void *context)
{
	struct stream *stream = context;

	stream_flush(stream);
	if (stream->unsent.size)
		return;
	watch_for(&stream->writing, 0);
	if (stream->drained)
		stream->drained(stream->context);
}

static int take_ack(struct stream *stream, const struct frame *frame)
{
	struct channel *channel = &stream->channels[frame->channel];

	if (frame->channel == CHANNEL_FILE || frame->amount > channel->unacknowledged ||
	    stream->unsent.size > MAX_QUEUED)
		return -EPROTO;
	channel->unacknowledged -= frame->amount;
	pump_hold(&channel->pump, channel->unacknowledged >= WINDOW);
	return 0;
}

static int take_frames(struct stream *stream)
{
	struct buffer *received = &stream->received;
	struct frame frame;
	size_t at = 0;
	int size;

	while ((size = frame_parse(received->bytes + at, received->size - at, &frame)) > 0) {
		const char *bytes = received->bytes + at + sizeof(frame);
		int result = frame.type == FRAME_ACK
				     ? take_ack(stream, &frame)
				     : stream->heard(stream->context, &frame, bytes);
		if (result < 0)
			return result;
		at += size;
	}
	buffer_consume(received, at);
	return size;
}

static void on_readable(void *context)
{
	const size_t room = 2 * (sizeof(struct frame) + FRAME_MAX_BYTES);
	struct stream *stream = context;
	ssize_t size = recv(stream->reading.fd, buffer_reserve(&stream->received, room), room,
			    MSG_DONTWAIT);

	if (size < 0 && (errno == EAGAIN || errno == EINTR))
		return;
	if (size > 0)
		buffer_commit(&stream->received, size);
	int result = size > 0 ? take_frames(stream) : -EPIPE;
	if (result < 0)
		stream->closed(stream->context, result);
}

void stream_open(struct stream *stream, int socket)
{
	stream->reading = (struct watch){socket, on_readable, stream};
	stream->writing = (struct watch){socket, on_writable, stream};
	watch_for(&stream->reading, POLLIN);
	for (int number = 0; number < CHANNEL_FILE; number++)
		stream->channels[number].stream = stream;
}

static void send_on(struct channel *channel, struct frame frame, const void *bytes)
{
	frame.channel = channel - channel->stream->channels;
	stream_send(channel->stream, frame, bytes);
}

static void send_close(void *channel)
{
	send_on(channel, (struct frame){.type = FRAME_CLOSE}, NULL);
}

static void send_data(void *context, const char *bytes, size_t size)
{
	struct channel *channel = context;

	send_on(channel, (struct frame){.type = FRAME_DATA, .size = size}, bytes);
	channel->unacknowledged += size;
	pump_hold(&channel->pump, channel->unacknowledged >= WINDOW);
}

void channel_send_from(struct channel *channel, int source)
{
	channel->pump.take = send_data;
	channel->pump.ended = send_close;
	channel->pump.context = channel;
	pump_start(&channel->pump, source, -1);
}

static void acknowledge(void *context, size_t written)
{
	struct channel *channel = context;

	(void)written;
	if (channel->unacknowledged < WINDOW / 2 || channel->pump.unwritten.size > WINDOW / 2)
		return;
	send_on(channel, (struct frame){.type = FRAME_ACK, .amount = channel->unacknowledged},
		NULL);
	channel->unacknowledged = 0;
}

void channel_receive_into(struct channel *channel, int sink)
{
	channel->pump.wrote = acknowledge;
	channel->pump.ended = send_close;
	channel->pump.context = channel;
	pump_start(&channel->pump, -1, sink);
}

int channel_deliver(struct channel *channel, size_t received, const void *bytes, size_t size)
{
	if (channel->pump.unwritten.size > MAX_QUEUED)
		return -EPROTO;
	channel->unacknowledged += received;
	pump_feed(&channel->pump, bytes, size);
	acknowledge(channel, 0);
	return 0;
}

void channel_close(struct channel *channel)
{
	if (channel->pump.take)
		pump_stop(&channel->pump);
	else
		pump_finish(&channel->pump);
}
