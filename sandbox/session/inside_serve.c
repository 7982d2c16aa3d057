/* The init of a session. It stands between a caller and the interpreter, which it outlives. */
#include <poll.h>
#include <sys/signalfd.h>
#include <sys/socket.h>

#include "base/arena.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/socket.h"
#include "sandbox/guest/reap.h"
#include "sandbox/session/inside.h"

#define OWN_FAILURE 125
#define MAX_DISCARDED 256
/* Repeated, since one may come just before the cell starts. */
#define INTERRUPTS 4

enum watched {
	SIGNALS,
	DRIVER,
	CALLER,
	DOOR,
	FIRST_DISCARDED,
	WATCHED = FIRST_DISCARDED + MAX_DISCARDED
};

struct server {
	struct pollfd watched[WATCHED];
	/* So that poll() is given no more entries than are in use. */
	nfds_t count;
	pid_t interpreter;
	/* The answer's socket while a cell runs. It is watched until the caller gives up. */
	int caller;
	int interrupts;
	int64_t interrupt_at;
};

static void tell(int caller, enum session_answer answer)
{
	send(caller, &(char){(char)answer}, 1, MSG_NOSIGNAL | MSG_DONTWAIT);
}

static void tell_report(int caller, const struct init_report *report)
{
	send(caller, report, sizeof(*report), MSG_NOSIGNAL | MSG_DONTWAIT);
}

static void tell_start_error(int caller, int error_number)
{
	static struct init_report report = {.version = INIT_PROTOCOL_VERSION};

	report.start_error = error_number;
	tell_report(caller, &report);
}

static void begin_cell(struct server *server, int *caller)
{
	server->caller = server->watched[CALLER].fd = take_fd(caller);
	server->interrupts = 0;
}

static void end_cell(struct server *server)
{
	close_fd(&server->caller);
	server->watched[CALLER].fd = -1;
	server->interrupt_at = NO_DEADLINE;
}

/* The whole group, as a terminal would: os.system() ignores the signal while its command runs. */
static void interrupt_cell(struct server *server)
{
	/* A cell may never see the signal, and the driver has to clear up after it all the same. */
	if (!server->interrupts)
		send(server->watched[DRIVER].fd, "", 1, MSG_NOSIGNAL | MSG_DONTWAIT);
	server->watched[CALLER].fd = -1;
	server->interrupt_at = clock_now_ms() + SESSION_GRACE_MS / INTERRUPTS;
	kill(-server->interpreter, server->interrupts++ < INTERRUPTS ? SIGINT : SIGKILL);
}

static void drop_interpreter(struct server *server)
{
	if (server->interpreter)
		kill(-server->interpreter, SIGKILL);
	server->interpreter = 0;
	close_fd(&server->watched[DRIVER].fd);
	end_cell(server);
}

static void start_interpreter(struct server *server, int slots[SLOTS])
{
	static char *const argv[] = {SESSION_INTERPRETER, "-", NULL};
	int ends[2];

	drop_interpreter(server);
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0) {
		tell_start_error(slots[SLOT_ANSWER], errno);
		return;
	}
	auto_close int ours = ends[0], theirs = ends[1];
	const int fds[] = {slots[SLOT_TEXT], slots[SLOT_STDOUT], slots[SLOT_STDERR], theirs};
	int error_number = inside_spawn(argv, fds, COUNT_OF(fds), &server->interpreter);
	if (error_number) {
		tell_start_error(slots[SLOT_ANSWER], error_number);
		return;
	}
	server->watched[DRIVER].fd = take_fd(&ours);
	begin_cell(server, &slots[SLOT_ANSWER]);
}

static void pass_cell(struct server *server, int slots[SLOTS])
{
	if (send_with_fds(server->watched[DRIVER].fd, "", 1, &slots[SLOT_STDIN], SLOTS - 1) < 0)
		tell(slots[SLOT_ANSWER], ANSWER_NO_INTERPRETER);
	else
		begin_cell(server, &slots[SLOT_ANSWER]);
}

static void hear_driver(struct server *server)
{
	char done;

	if (recv(server->watched[DRIVER].fd, &done, 1, MSG_DONTWAIT) != 1) {
		close_fd(&server->watched[DRIVER].fd);
	} else if (server->caller >= 0) {
		tell(server->caller, ANSWER_DONE);
		end_cell(server);
	}
}

static void start_command(const int slots[SLOTS], const sigset_t *signals)
{
	pid_t child = fork();

	if (child == 0)
		inside_run_command(slots, signals);
	if (child < 0)
		tell_start_error(slots[SLOT_ANSWER], errno);
}

/* With no room left, the pipe is closed, and its writer gets SIGPIPE. */
static void adopt_pipe(struct server *server, int *pipe)
{
	nfds_t slot = FIRST_DISCARDED;

	while (slot < server->count && server->watched[slot].fd >= 0)
		slot++;
	if (slot == WATCHED)
		return;
	server->watched[slot] = (struct pollfd){take_fd(pipe), POLLIN};
	server->count += slot == server->count;
}

static void empty_pipes(struct server *server)
{
	static char chunk[16384];

	for (nfds_t slot = FIRST_DISCARDED; slot < server->count; slot++)
		if (server->watched[slot].revents &&
		    read(server->watched[slot].fd, chunk, sizeof(chunk)) == 0)
			close_fd(&server->watched[slot].fd);
}

static void take_request(struct server *server, const sigset_t *signals)
{
	auto_fd_list struct fd_list got = {};
	struct session_request request;
	int size = receive_with_fds(server->watched[DOOR].fd, &request, sizeof(request), &got);

	if (!got.count)
		return;
	const int caller = got.fds[SLOT_ANSWER];
	if (size != sizeof(request) || request.version != SESSION_PROTOCOL_VERSION) {
		tell(caller, ANSWER_NOT_UNDERSTOOD);
	} else if (request.kind == REQUEST_EXEC) {
		start_command(got.fds, signals);
	} else if (request.kind == REQUEST_DISCARD) {
		for (size_t i = SLOT_ANSWER + 1; i < got.count; i++)
			adopt_pipe(server, &got.fds[i]);
	} else if (request.kind == REQUEST_PURGE) {
		kill(-1, SIGKILL);
	} else if (server->caller >= 0) {
		tell(caller, ANSWER_BUSY);
	} else {
		(request.kind == REQUEST_START ? start_interpreter : pass_cell)(server, got.fds);
	}
}

/* Returns the signal, if it is one from outside that ends the session. */
static int take_signal(struct server *server)
{
	static struct init_report report = {.version = INIT_PROTOCOL_VERSION};
	struct signalfd_siginfo info;

	if (read(server->watched[SIGNALS].fd, &info, sizeof(info)) != sizeof(info))
		return 0;
	int signal = (int)info.ssi_signo;
	report.fatal_signals = 0;
	if (signal == SIGCHLD && init_reap(server->interpreter, &report)) {
		tell_report(server->caller, &report);
		drop_interpreter(server);
	}
	bool ends = signal == SIGTERM || signal == SIGINT || signal == SIGHUP;
	return ends && info.ssi_code == SI_USER && info.ssi_pid == 0 ? signal : 0;
}

int session_serve(const sigset_t *signals)
{
	static struct server server = {.count = FIRST_DISCARDED, .caller = -1};
	struct pollfd *watched = server.watched;
	int door[2];

	/* Anywhere else, a purge would reach other people's processes. */
	if (getpid() != 1 || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, door) < 0 ||
	    door[0] != SESSION_DOOR_FD)
		return OWN_FAILURE;
	watched[DOOR] = (struct pollfd){door[1], POLLIN};
	watched[SIGNALS] = (struct pollfd){signalfd(-1, signals, SFD_CLOEXEC), POLLIN};
	watched[DRIVER] = watched[CALLER] = (struct pollfd){-1, POLLIN};
	end_cell(&server);

	while (watched[SIGNALS].fd >= 0) {
		if (poll(watched, server.count, clock_timeout(server.interrupt_at)) < 0)
			continue;
		empty_pipes(&server);
		/* One at a time, since each may change what the others stand for. */
		if (watched[DRIVER].revents)
			hear_driver(&server);
		else if (watched[CALLER].revents || clock_now_ms() >= server.interrupt_at)
			interrupt_cell(&server);
		else if (watched[DOOR].revents)
			take_request(&server, signals);
		int signal = watched[SIGNALS].revents ? take_signal(&server) : 0;
		if (signal)
			return 128 + signal;
	}
	return OWN_FAILURE;
}
