/* The host's side of the workload's first process and of each `exec`: streams, signals, status. */
#include <signal.h>
#include <stdlib.h>
#include <termios.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "runtime/tiers/microvm/vmm/vmm.h"

#define MAX_DESCRIPTION (16 << 20)

struct guest_process {
	uint32_t id;
	/* Each until the guest has opened its channel. */
	int streams[3];
	uint32_t channels[3];
	int open_channels;
	/* For its size, or -1. */
	int terminal;
	/* To the process that stands in for an `exec`. */
	struct watch connection;
	bool is_answered;
	/* -1 while it runs. */
	int status;
	LIST_ENTRY(guest_process) entry;
};

static LIST_HEAD(, guest_process) processes;
static struct error first_failure;

static struct guest_process *find(uint32_t id)
{
	struct guest_process *process;

	LIST_FOREACH(process, &processes, entry)
	if (process->id == id)
		break;
	return process;
}

/* Its status comes after the last of its output. */
static void let_go_of_channel(void *context)
{
	struct guest_process *process = context;

	if (--process->open_channels > 0 || process->status < 0)
		return;
	if (process->id == FIRST_PROCESS)
		_exit(process->status);
	order_reply(process->connection.fd, process->status, NULL);
	watch_close(&process->connection);
	close_fd(&process->terminal);
	for_each_in_array(fd, process->streams)
		close_fd(fd);
	LIST_REMOVE(process, entry);
	free(process);
}

static void end(struct guest_process *process, int status)
{
	if (process->status >= 0)
		return;
	process->status = status;
	process->open_channels++;
	for_each_in_array(channel, process->channels)
		serial_close(*channel);
	let_go_of_channel(process);
}

static void send_signal(const struct guest_process *process, int signal)
{
	struct winsize size;

	if (signal == SIGWINCH && ioctl(process->terminal, TIOCGWINSZ, &size) == 0)
		serial_send((struct note){NOTE_RESIZE, process->id, .size = sizeof(size)}, &size);
	else
		serial_send((struct note){NOTE_SIGNAL, process->id, signal}, NULL);
}

void process_signal_first(int signal)
{
	const struct guest_process *first = find(FIRST_PROCESS);

	if (first)
		send_signal(first, signal);
	else if (signal == SIGTERM || signal == SIGINT || signal == SIGHUP)
		_exit(128 + signal);
}

static void hear_stand_in(void *context)
{
	struct guest_process *process = context;
	auto_fd_list struct fd_list none = {};
	int order = order_take(process->connection.fd, &none);

	send_signal(process, order > ORDER_SIGNAL ? order - ORDER_SIGNAL : SIGKILL);
	if (order > ORDER_SIGNAL)
		return;
	watch_close(&process->connection);
	end(process, 128 + SIGKILL);
}

static struct guest_process *add(uint32_t id, int streams[3], bool has_terminal)
{
	struct guest_process *process = calloc(1, sizeof(*process));

	if (!process)
		abort();
	*process = (struct guest_process){
		id, .terminal = has_terminal ? fcntl(streams[0], F_DUPFD_CLOEXEC, 3) : -1,
		.connection = {-1, hear_stand_in, process}, .status = -1};
	for (int i = 0; i < 3; i++)
		process->streams[i] = take_fd(&streams[i]);
	LIST_INSERT_HEAD(&processes, process, entry);
	return process;
}

/* The guest's terminal does the editing and the echo, so the host's only carries bytes. */
static struct terminal_setup hand_over_terminal(int terminal)
{
	struct terminal_setup setup = {};
	struct termios modes;

	if (tcgetattr(terminal, &modes) < 0)
		return setup;
	ioctl(terminal, TIOCGWINSZ, &setup.size);
	setup.plain_newlines = !(modes.c_oflag & ONLCR);
	cfmakeraw(&modes);
	tcsetattr(terminal, TCSANOW, &modes);
	return setup;
}

static int send_start(const struct guest_process *process, int description)
{
	const struct terminal_setup setup = hand_over_terminal(process->terminal);
	auto_buffer struct buffer bytes = {};

	buffer_add(&bytes, &setup, sizeof(setup));
	int result = description < 0 ? description
				     : read_from_start(description, MAX_DESCRIPTION, &bytes);
	if (result == 0)
		serial_send((struct note){NOTE_START, process->id, .size = bytes.size},
			    bytes.bytes);
	return result;
}

/* Our own numbers get something else, so that a reader sees the end when the workload closes one.
 */
static struct guest_process *add_first(void)
{
	auto_close int filler = open_at(AT_FDCWD, "/", O_PATH);
	int streams[3];

	for (int i = 0; i < 3; i++) {
		streams[i] = fcntl(i, F_DUPFD_CLOEXEC, MACHINE_FD_END);
		dup2(filler, i);
	}
	return add(FIRST_PROCESS, streams, settings.has_terminal);
}

void process_adopt_first(void)
{
	struct guest_process *first = add_first();

	hand_over_terminal(first->terminal);
	first->is_answered = true;
}

int process_start_first(struct error *err)
{
	const struct guest_process *first = add_first();
	auto_close int setup = open_at(AT_FDCWD, MACHINE_GUEST_SETUP, O_RDONLY);
	int result = send_start(first, setup);

	if (result < 0)
		return fail(err, result, "read " MACHINE_GUEST_SETUP);
	if (guest_await(&first->is_answered, "start the workload", err) < 0)
		return err->code;
	*err = first_failure;
	return first_failure.code;
}

void process_exec(int connection, struct fd_list *fds, bool has_terminal)
{
	static uint32_t count;
	struct guest_process *process = add(++count, fds->fds + 1, has_terminal);

	process->connection.fd = connection;
	watch_for(&process->connection, POLLIN);
	if (send_start(process, fds->fds[0]) < 0) {
		watch_close(&process->connection);
		end(process, 1);
	}
}

static void take_start(struct guest_process *process, const struct note *note, const char *bytes)
{
	struct error failure = {};

	process->is_answered = true;
	if (note->value)
		error_set(&failure, ERROR_AS_WRITTEN, note->value < 0 ? note->value : -EIO, "%.*s",
			  (int)note->size, bytes);
	if (process->id == FIRST_PROCESS) {
		first_failure = failure;
		return;
	}
	order_reply(process->connection.fd, failure.code, &failure);
	if (failure.code)
		end(process, 1);
}

bool process_take_note(const struct note *note, const char *bytes)
{
	struct guest_process *process = find(note->subject);

	if (note->kind != NOTE_STARTED && note->kind != NOTE_ENDED)
		return false;
	/* Whoever stood in for it has gone. */
	if (!process)
		return true;
	if (process->is_answered != (note->kind == NOTE_ENDED))
		return false;
	if (note->kind == NOTE_ENDED)
		end(process, note->value & 0xff);
	else
		take_start(process, note, bytes);
	return true;
}

void process_accept_stream(uint32_t channel, const struct opening *opening)
{
	struct guest_process *process = find(opening->process);
	struct channel_ends ends = {-1, -1};
	uint32_t number = opening->stream;

	if (process && process->status < 0 && number < 3 && !process->channels[number]) {
		ends = (struct channel_ends){-1, -1, true, let_go_of_channel, process};
		if (number == STDIN_FILENO)
			ends.source = take_fd(&process->streams[number]);
		if (number != STDIN_FILENO || process->terminal >= 0)
			ends.sink = take_fd(&process->streams[number ?: STDOUT_FILENO]);
		process->channels[number] = channel;
		process->open_channels++;
	}
	serial_accept(channel, ends);
}
