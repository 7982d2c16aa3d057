/* What a microVM's guest sends on its serial port, with channels that are really opened. */
#include <unistd.h>

#include "base/file.h"
#include "runtime/tiers/microvm/serial/serial.h"
#include "tests/fuzz/targets.h"

#define MAX_CHANNELS 16

static int opened;
static bool is_broken;

static bool take_note(const struct note *note, const char *bytes)
{
	require(!is_broken && note->size <= NOTE_MAX_BYTES);
	require(!note->size || memchr(bytes, bytes[note->size - 1], note->size));
	if (note->kind != NOTE_OPEN)
		return note->kind <= NOTE_LISTENERS;
	require(note->subject % 2 && note->size == sizeof(struct opening));
	serial_accept(note->subject,
		      serial_socket_ends(opened++ < MAX_CHANNELS
						 ? open_at(AT_FDCWD, "/dev/null", O_RDWR)
						 : -1));
	return true;
}

static void note_break(const char *why)
{
	require(!is_broken && why);
	is_broken = true;
}

static int lowest_free_fd(void)
{
	int fd = open_at(AT_FDCWD, "/", O_PATH);

	close(fd);
	return fd;
}

void fuzz_serial(const struct input *input)
{
	static const struct serial_side host = {true, take_note, note_break, NULL};
	int free_before = lowest_free_fd();

	opened = 0;
	is_broken = false;
	serial_attach(&host, open_at(AT_FDCWD, "/dev/null", O_RDWR));
	for (size_t at = 1, size; at < input->size; at += size)
		serial_receive(input->bytes + at, size = piece_at(input, at));
	serial_forget();
	serial_detach();
	require(lowest_free_fd() == free_before);
}
