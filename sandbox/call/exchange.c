#include "sandbox/call/exchange.h"

#include <poll.h>
#include <sys/param.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/file.h"
#include "runtime/lifecycle/lifecycle.h"
#include "sandbox/call/call.h"

void exchange_close(struct exchange *exchange)
{
	close_fd(&exchange->stream);
	buffer_release(&exchange->unsent);
	worker_dismiss(&exchange->reader);
	worker_dismiss(&exchange->stand_in);
}

static int send_bytes(int stream, const char *bytes, size_t size)
{
	while (size > 0) {
		struct pollfd ready = {stream, POLLIN | POLLOUT};
		int sent = or_errno(send(stream, bytes, size, MSG_DONTWAIT | MSG_NOSIGNAL));
		if (sent >= 0) {
			bytes += sent;
			size -= sent;
		} else if (sent != -EAGAIN && sent != -EINTR) {
			return -EPIPE;
		} else if (poll(&ready, 1, GUEST_PATIENCE_MS) == 0 || ready.revents & POLLIN) {
			return ready.revents ? -EPIPE : -ETIMEDOUT;
		}
	}
	return 0;
}

int exchange_send(struct exchange *exchange, struct frame frame, const void *bytes)
{
	struct buffer *unsent = &exchange->unsent;

	frame_add(unsent, frame, bytes);
	/* The guest is woken once for a request, and not for each small file. */
	if (unsent->size < FRAME_MAX_BYTES && frame.type != FRAME_REQUEST &&
	    frame.type != FRAME_DONE)
		return 0;
	int result = send_bytes(exchange->stream, unsent->bytes, unsent->size);
	buffer_consume(unsent, unsent->size);
	return result;
}

int exchange_open(struct exchange *exchange, const struct guest *guest, struct request request,
		  const struct buffer *text, struct error *err)
{
	const struct container *container = guest->container;
	int result = 0;

	exchange_close(exchange);
	exchange->request = request;
	if (text && text->size > MAX_TEXT_BYTES)
		return fail_saying(err, -E2BIG, "the command or the code is larger than 16M");
	exchange->stream = guest->is_absent || !container->record.has_door
				   ? stand_in_start(guest, exchange, err)
				   : container_connect(container, guest->door, err);
	if (exchange->stream < 0)
		return exchange->stream;
	for (size_t at = 0; result == 0 && text && at < text->size; at += FRAME_MAX_BYTES) {
		const struct frame frame = {.type = FRAME_DATA,
					    .channel = CHANNEL_TEXT,
					    .size = MIN(text->size - at, FRAME_MAX_BYTES)};
		result = exchange_send(exchange, frame, text->bytes + at);
	}
	if (result == 0)
		result = exchange_send(
			exchange, (struct frame){.type = FRAME_REQUEST, .request = request}, NULL);
	return result == -ETIMEDOUT ? fail(err, result, "reach container %s", container->id) : 0;
}

struct reader_job {
	const struct exchange *exchange;
	const struct reading *reading;
};

static void be_reader(void *context, int caller)
{
	const struct reader_job *job = context;

	reader_run(job->exchange, job->reading, caller);
}

int exchange_listen(struct exchange *exchange, const struct reading *reading, struct error *err)
{
	const struct reading for_files = {(const int[]){-1, -1, -1}};
	struct reader_job context = {exchange, reading ?: &for_files};
	const int *streams = context.reading->streams;
	const struct job job = {
		be_reader, &context, {{exchange->stream, streams[0], streams[1], streams[2]}, 4}};
	int result = worker_start(&job, &exchange->reader, err);

	close_fd(&exchange->stream);
	return result;
}

int exchange_receive(struct exchange *exchange, struct message_buffer *message, struct error *err)
{
	const size_t header = sizeof(message->frame);
	int socket = exchange->reader.socket;
	int size =
		wait_readable(socket, clock_now_ms() + GUEST_PATIENCE_MS)
			?: or_errno(recv(socket, message, header + FRAME_MAX_BYTES, MSG_DONTWAIT));

	if (size == -ETIMEDOUT)
		return fail_saying(err, size, "the sandbox's init does not answer");
	if (size < (int)header || size - header != message->frame.size)
		return fail_saying(err, -ECHILD,
				   "the process that reads the sandbox's answer died");
	message->bytes[message->frame.size] = '\0';
	return 0;
}
