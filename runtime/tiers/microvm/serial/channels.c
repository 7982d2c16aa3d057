/* Byte streams over the serial port. Each has a window, so one that is not read holds up no other.
 */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "base/cleanup.h"
#include "base/pump.h"
#include "runtime/tiers/microvm/serial/serial.h"

#define WINDOW (256 << 10)
/* The window, and what serial_finish() sends beyond it. */
#define MAX_UNWRITTEN (2 << 20)

// NOLINTNEXTLINE(misc-redundant-expression)
_Static_assert(PUMP_CHUNK <= NOTE_MAX_BYTES, "one read is one note");

struct serial_channel {
	uint32_t number;
	struct channel_ends ends;
	struct pump from_source, to_sink;
	/* Bytes sent that the other side has yet to pass on, and the reverse. */
	size_t unconfirmed, unreported;
	LIST_ENTRY(serial_channel) entry;
};

static LIST_HEAD(, serial_channel) channels;

static struct serial_channel *find(uint32_t number)
{
	struct serial_channel *channel;

	LIST_FOREACH(channel, &channels, entry)
	if (channel->number == number)
		break;
	return channel;
}

static void tell(const struct serial_channel *channel, enum note_kind kind, size_t value)
{
	serial_send((struct note){kind, channel->number, (int32_t)value}, NULL);
}

static void release(struct serial_channel *channel)
{
	pump_stop(&channel->from_source);
	pump_stop(&channel->to_sink);
	close_fd(&channel->ends.sink);
	LIST_REMOVE(channel, entry);
	free(channel);
}

static void close_if_ended(struct serial_channel *channel)
{
	const struct channel_ends ends = channel->ends;

	if (channel->from_source.is_running || channel->to_sink.is_running)
		return;
	release(channel);
	if (ends.closed)
		ends.closed(ends.context);
}

static void send_data(void *context, const char *bytes, size_t size)
{
	struct serial_channel *channel = context;

	if (serial_side()->before_data)
		serial_side()->before_data();
	serial_send((struct note){NOTE_DATA, channel->number, .size = size}, bytes);
	channel->unconfirmed += size;
	pump_hold(&channel->from_source, channel->unconfirmed >= WINDOW);
}

static void end_source(void *channel)
{
	tell(channel, NOTE_END, 0);
	close_if_ended(channel);
}

static void confirm(void *context, size_t size)
{
	struct serial_channel *channel = context;

	channel->unreported += size;
	if (channel->unreported < WINDOW / 4)
		return;
	tell(channel, NOTE_TAKEN, channel->unreported);
	channel->unreported = 0;
}

static void end_sink(void *context)
{
	struct serial_channel *channel = context;

	if (channel->to_sink.write_error)
		tell(channel, NOTE_REFUSE, 0);
	/* The source may be the same socket. */
	if (!channel->ends.is_shared)
		shutdown(channel->ends.sink, SHUT_WR);
	close_fd(&channel->ends.sink);
	close_if_ended(channel);
}

void serial_accept(uint32_t number, struct channel_ends ends)
{
	struct serial_channel *channel = calloc(1, sizeof(*channel));

	if (!channel)
		abort();
	*channel = (struct serial_channel){
		number,
		ends,
		{.take = send_data, .ended = end_source, channel, .is_shared = ends.is_shared},
		{.wrote = confirm,
		 end_sink,
		 channel,
		 .is_shared = ends.is_shared,
		 .borrows_sink = true},
	};
	LIST_INSERT_HEAD(&channels, channel, entry);
	if (ends.source >= 0)
		pump_start(&channel->from_source, ends.source, -1);
	else
		tell(channel, NOTE_END, 0);
	if (ends.sink >= 0)
		pump_start(&channel->to_sink, -1, ends.sink);
	else
		tell(channel, NOTE_REFUSE, 0);
	close_if_ended(channel);
}

/* The host's numbers are even, and the guest's odd. */
uint32_t serial_open(struct opening opening, struct channel_ends ends)
{
	static uint32_t opened;
	uint32_t number = 2 * ++opened + !serial_side()->is_host;

	serial_send((struct note){NOTE_OPEN, number, .size = sizeof(opening)}, &opening);
	serial_accept(number, ends);
	return number;
}

struct channel_ends serial_socket_ends(int socket)
{
	int copy = socket < 0 ? -1 : fcntl(socket, F_DUPFD_CLOEXEC, 0);

	if (copy < 0 || fcntl(socket, F_SETFL, O_NONBLOCK) < 0) {
		close_fd(&socket);
		close_fd(&copy);
	}
	return (struct channel_ends){socket, copy};
}

void serial_finish(uint32_t number)
{
	struct serial_channel *channel = find(number);

	if (!channel)
		return;
	pump_stop(&channel->to_sink);
	tell(channel, NOTE_REFUSE, 0);
	if (channel->from_source.is_running)
		pump_finish(&channel->from_source);
	else
		close_if_ended(channel);
}

void serial_close(uint32_t number)
{
	struct serial_channel *channel = find(number);

	if (!channel)
		return;
	pump_stop(&channel->from_source);
	tell(channel, NOTE_END, 0);
	if (channel->to_sink.is_running)
		pump_finish(&channel->to_sink);
	else
		close_if_ended(channel);
}

bool channels_take(const struct note *note, const char *bytes)
{
	struct serial_channel *channel = find(note->subject);

	if (note->kind == NOTE_OPEN)
		return !channel && note->subject % 2 == serial_side()->is_host &&
		       note->size == sizeof(struct opening) && serial_side()->take(note, bytes);
	/* This side has closed it, and the other did not know yet. */
	if (!channel)
		return true;
	switch (note->kind) {
	case NOTE_DATA:
		pump_feed(&channel->to_sink, bytes, note->size);
		return channel->to_sink.unwritten.size <= MAX_UNWRITTEN;
	case NOTE_TAKEN:
		if (note->value < 0 || (size_t)note->value > channel->unconfirmed)
			return false;
		channel->unconfirmed -= note->value;
		pump_hold(&channel->from_source, channel->unconfirmed >= WINDOW);
		return true;
	case NOTE_END:
		pump_finish(&channel->to_sink);
		return true;
	default:
		pump_stop(&channel->from_source);
		close_if_ended(channel);
		return true;
	}
}

void channels_forget(void)
{
	for (struct serial_channel *next, *channel = LIST_FIRST(&channels); channel;
	     channel = next) {
		next = LIST_NEXT(channel, entry);
		release(channel);
	}
}
