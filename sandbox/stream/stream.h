/*
 * One end of a stream of frames, in the event loop. A channel is tied to a descriptor, and its
 * sender stays within a window, so a reader that stalls holds up its own channel and nothing else.
 */
#pragma once

#include "base/pump.h"
#include "sandbox/stream/frame.h"

struct channel {
	struct pump pump;
	struct stream *stream;
	/* The bytes for which no FRAME_ACK has been received, or sent. */
	uint64_t unacknowledged;
};

/* The caller fills in the members down to `context`. */
struct stream {
	/* Gets every frame but FRAME_ACK. A negative result breaks the stream. */
	int (*heard)(void *context, const struct frame *frame, const char *bytes);
	/* Unless NULL, told that all has been written. It and the next may free the stream. */
	void (*drained)(void *context);
	/* Has to call stream_close(). `error` is -EPIPE if the other end has closed it. */
	void (*closed)(void *context, int error);
	void *context;

	struct watch reading, writing;
	struct buffer received, unsent;
	struct channel channels[CHANNEL_FILE];
};

/* Takes the socket. */
void stream_open(struct stream *stream, int socket);
/* Leaves the channels as they are. Frames that are sent afterwards are dropped. */
void stream_close(struct stream *stream);
/* Queues a frame, with `frame.size` bytes. */
void stream_send(struct stream *stream, struct frame frame, const void *bytes);
/* Writes what can be written without waiting, ahead of the loop's next turn. */
void stream_flush(struct stream *stream);

/* Each takes the descriptor. */
void channel_send_from(struct channel *channel, int source);
void channel_receive_into(struct channel *channel, int sink);
/* For a FRAME_DATA of `received` bytes, of which these are to reach the sink, if there is one. */
int channel_deliver(struct channel *channel, size_t received, const void *bytes, size_t size);
/* For a FRAME_CLOSE. */
void channel_close(struct channel *channel);
