/* Cuts the port's bytes into notes, and sends notes in their order. */
#include "runtime/tiers/microvm/serial/serial.h"

#include <string.h>
#include <unistd.h>

#include "base/pump.h"

/* Far more than the windows of all channels let an honest guest leave unread. */
#define MAX_UNSENT (64 << 20)

static const struct serial_side *side;
static struct pump reader, writer;
static struct buffer received, held;
static bool is_held, is_broken;

const struct serial_side *serial_side(void)
{
	return side;
}

static void break_off(const char *why)
{
	if (is_broken)
		return;
	is_broken = true;
	side->broke(why);
}

static bool take_note(const struct note *note, const char *bytes)
{
	return note->kind <= NOTE_REFUSE ? channels_take(note, bytes) : side->take(note, bytes);
}

void serial_receive(const char *bytes, size_t size)
{
	struct note note;
	size_t used = 0;

	if (is_broken)
		return;
	buffer_add(&received, bytes, size);
	while (!is_broken && received.size - used >= sizeof(note)) {
		memcpy(&note, received.bytes + used, sizeof(note));
		bool is_too_long = side->is_host && note.size > NOTE_MAX_BYTES;
		if (!is_too_long && received.size - used - sizeof(note) < note.size)
			break;
		if (is_too_long || !take_note(&note, received.bytes + used + sizeof(note)))
			break_off("it broke the protocol");
		else if (writer.unwritten.size + held.size > MAX_UNSENT)
			break_off("it does not read its port");
		else
			used += sizeof(note) + note.size;
	}
	buffer_consume(&received, used);
}

static void take_bytes(void *unused, const char *bytes, size_t size)
{
	(void)unused;
	serial_receive(bytes, size);
}

static void see_end(void *unused)
{
	(void)unused;
	break_off("it closed its port");
}

void serial_attach(const struct serial_side *new_side, int port)
{
	side = new_side;
	is_broken = false;
	reader = (struct pump){.take = take_bytes, .ended = see_end};
	writer = (struct pump){.borrows_sink = true};
	pump_start(&reader, port, -1);
	pump_start(&writer, -1, port);
}

void serial_detach(void)
{
	pump_stop(&writer);
	pump_stop(&reader);
	buffer_release(&received);
}

void serial_send_ahead(struct note note, const void *bytes)
{
	/* The writer only borrows the port. */
	if (!reader.is_running)
		return;
	pump_feed(&writer, &note, sizeof(note));
	pump_feed(&writer, bytes, note.size);
}

void serial_send(struct note note, const void *bytes)
{
	if (!is_held) {
		serial_send_ahead(note, bytes);
		return;
	}
	buffer_add(&held, &note, sizeof(note));
	if (note.size)
		buffer_add(&held, bytes, note.size);
}

void serial_hold(void)
{
	is_held = true;
}

void serial_release(void)
{
	is_held = false;
	pump_feed(&writer, held.bytes, held.size);
	buffer_release(&held);
}

void serial_forget(void)
{
	channels_forget();
	buffer_release(&held);
}
