/* The guest's side of the workload's first process and of each `exec`. */
#include <signal.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "base/file.h"
#include "base/process.h"
#include "runtime/tiers/microvm/agent/agent.h"

struct own_process {
	uint32_t id;
	struct launched_process launched;
	/* Its pidfd. */
	struct watch end;
	/* Our ends of its streams, kept beside their channels so that a copy can open new ones. */
	int pipes[3];
	uint32_t channels[3];
	LIST_ENTRY(own_process) entry;
};

static LIST_HEAD(, own_process) processes;

static struct own_process *find(uint32_t id)
{
	struct own_process *process;

	LIST_FOREACH(process, &processes, entry)
	if (process->id == id)
		break;
	return process;
}

static void release(struct own_process *process)
{
	watch_for(&process->end, 0);
	launched_process_close(&process->launched);
	for_each_in_array(fd, process->pipes)
		close_fd(fd);
	LIST_REMOVE(process, entry);
	free(process);
}

static void see_end(void *context)
{
	struct own_process *process = context;
	int status = process_reap(process->launched.pidfd);

	for_each_in_array(channel, process->channels)
		serial_finish(*channel);
	workload_report_counts();
	serial_send((struct note){NOTE_ENDED, process->id, status}, NULL);
	release(process);
}

/* So that the workload sees the end of its input, or a SIGPIPE. */
static void close_pipe(void *fd)
{
	close_fd(fd);
}

static void open_streams(struct own_process *process)
{
	struct opening opening = {CHANNEL_FOR_STREAM, process->id};

	if (process->launched.terminal >= 0) {
		process->channels[0] = serial_open(
			opening,
			serial_socket_ends(fcntl(process->launched.terminal, F_DUPFD_CLOEXEC, 0)));
		return;
	}
	for (; opening.stream < 3; opening.stream++) {
		int *pipe = &process->pipes[opening.stream];
		struct channel_ends ends = {-1, -1, .closed = close_pipe, pipe};
		if (*pipe < 0)
			continue;
		*(opening.stream ? &ends.source : &ends.sink) = fcntl(*pipe, F_DUPFD_CLOEXEC, 0);
		process->channels[opening.stream] = serial_open(opening, ends);
	}
}

/* An init with a door has no use for streams. */
static int make_streams(struct own_process *process, bool has_pipes, struct fd_list *theirs,
			struct error *err)
{
	for (int i = 0; i < 3; i++) {
		int ends[2] = {-1, -1};
		if (has_pipes ? pipe2(ends, O_CLOEXEC) < 0
			      : (ends[i > 0] = open_at(AT_FDCWD, "/dev/null", O_RDWR)) < 0)
			return fail(err, -errno, "make the streams of a process in the microVM");
		theirs->fds[theirs->count++] = ends[i > 0];
		process->pipes[i] = ends[i == 0];
		fcntl(process->pipes[i], F_SETFL, O_NONBLOCK);
	}
	return 0;
}

static int launch(struct own_process *process, const char *bytes, size_t size, struct error *err)
{
	static struct arena lasting;
	auto_arena struct arena passing = {};
	const struct own_process *first = find(FIRST_PROCESS);
	bool is_first = process == first;
	struct arena *arena = is_first ? &lasting : &passing;
	auto_fd_list struct fd_list theirs = {};
	struct oci_process other = {};
	struct terminal_setup terminal;
	struct json *root;

	if (!first)
		return fail_saying(err, -ESRCH, "cannot exec in a stopped container");
	memcpy(&terminal, bytes, sizeof(terminal));
	if (json_parse(arena, "the process", bytes + sizeof(terminal), size - sizeof(terminal),
		       &root, err) < 0 ||
	    schema_decode(arena, "the process",
			  is_first ? &guest_setup_schema : &oci_process_schema, root,
			  is_first ? (void *)&setup : &other, err) < 0)
		return err->code;
	bool has_door = is_first && setup.has_door;
	if (make_streams(process,
			 !has_door && !(is_first ? setup.config.process : &other)->terminal,
			 &theirs, err) < 0)
		return err->code;
	const struct launch_io io = {{theirs.fds[0], theirs.fds[1], theirs.fds[2]},
				     .terminal_size = {terminal.size.ws_row, terminal.size.ws_col},
				     .plain_newlines = terminal.plain_newlines,
				     .door = has_door};
	return is_first ? workload_start(&io, &process->launched, err)
			: workload_exec(arena, &other, &io, &first->launched, &process->launched,
					err);
}

static void start(const struct note *note, const char *bytes)
{
	struct own_process *process = calloc(1, sizeof(*process));
	struct error err = {};

	if (!process)
		abort();
	*process = (struct own_process){note->subject, NO_PROCESS, .pipes = {-1, -1, -1}};
	LIST_INSERT_HEAD(&processes, process, entry);
	int result = launch(process, bytes, note->size, &err);
	serial_send((struct note){NOTE_STARTED, process->id, result,
				  result < 0 ? strlen(err.message) : 0},
		    err.message);
	if (result < 0) {
		release(process);
		return;
	}
	open_streams(process);
	process->end = (struct watch){process->launched.pidfd, see_end, process};
	watch_for(&process->end, POLLIN);
}

bool process_take_note(const struct note *note, const char *bytes)
{
	const struct own_process *process = find(note->subject);

	if (note->kind == NOTE_START)
		start(note, bytes);
	else if (process && note->kind == NOTE_SIGNAL)
		process_signal(process->launched.pidfd, note->value);
	else if (process && note->kind == NOTE_RESIZE)
		ioctl(process->launched.terminal, TIOCSWINSZ, bytes);
	return true;
}

void process_accept_door_stream(uint32_t channel)
{
	const struct own_process *first = find(FIRST_PROCESS);
	int ends[2] = {-1, -1};

	if (first && socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0 &&
	    send_fd_at_once(first->launched.door, ends[1]) < 0)
		close_fd(&ends[0]);
	close_fd(&ends[1]);
	serial_accept(channel, serial_socket_ends(ends[0]));
}

void processes_meet_new_host(void)
{
	struct own_process *process;

	LIST_FOREACH(process, &processes, entry)
	{
		if (process->id == FIRST_PROCESS) {
			open_streams(process);
			continue;
		}
		process_signal(process->launched.pidfd, SIGKILL);
		/* The new host counts from the start, and is not to take this one's end for
		 * another's. */
		process->id = UINT32_MAX;
	}
}
