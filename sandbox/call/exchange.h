/*
 * One request and its answer. The caller only ever writes to the stream. What comes back is read
 * by the reader, a worker without privileges, which hands on each checked frame as one message.
 */
#pragma once

#include "base/buffer.h"
#include "base/worker.h"
#include "sandbox/stream/frame.h"

/* With nothing taken or said. It may be comparing a large workspace on a small share of CPU. */
#define GUEST_PATIENCE_MS 120000

struct guest;

struct exchange {
	int stream;
	struct request request;
	struct buffer unsent;
	struct worker reader, stand_in;
};
// clang-format off
#define NO_EXCHANGE {.stream = -1, .reader = NO_WORKER, .stand_in = NO_WORKER}
// clang-format on
void exchange_close(struct exchange *exchange);
#define auto_exchange __attribute__((cleanup(exchange_close)))

/* `text` may be NULL. */
int exchange_open(struct exchange *exchange, const struct guest *guest, struct request request,
		  const struct buffer *text, struct error *err);
/* -EPIPE if the guest has answered or ended, which the reader will tell. */
int exchange_send(struct exchange *exchange, struct frame frame, const void *bytes);

/* The fields of a cell's reply come from the reader as channels of their own, from this one on. */
#define CHANNEL_FIELDS CHANNELS

/*
 * What the reader does with a command's streams. Those that are -1, and the reply's fields, follow
 * the outcome as DATA, and a CLOSE whose `amount` is how much was written. Its DONE has -EPIPE or
 * -EPROTO if the stream has ended or broken early. A second DONE says that the output is delivered.
 */
struct reading {
	const int *streams;
	uint64_t output_limit;
	/* Of each field of a reply. With 0, the reply is a message, and is taken as the result. */
	size_t field_limit;
};

/* Hands the stream to the reader. `reading` is NULL for a request for files. */
int exchange_listen(struct exchange *exchange, const struct reading *reading, struct error *err);

struct message_buffer {
	struct frame frame;
	char bytes[FRAME_MAX_BYTES + 1];
};
/* The reader's next message, whose bytes are followed by a NUL. */
int exchange_receive(struct exchange *exchange, struct message_buffer *message, struct error *err);

/* The work of the two workers. */
void reader_run(const struct exchange *exchange, const struct reading *reading, int caller);
int stand_in_start(const struct guest *guest, struct exchange *exchange, struct error *err);
