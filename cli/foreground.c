/* The loop of a command that stays with its process. */
#include "cli/foreground.h"

#include <signal.h>
#include <string.h>
#include <sys/signalfd.h>
#include <termios.h>

#include "base/file.h"
#include "base/process.h"
#include "cli/relay.h"
#include "runtime/lifecycle/lifecycle.h"
#include "runtime/state/follow.h"

enum {
	WATCH_PROCESS = 3,
	WATCH_SIGNALS,
	WATCH_EVENT,
	WATCHED
};

struct foreground {
	struct attachment *attachment;
	struct launched_process *process;
	/* In use once the process has been dumped. */
	struct follower follower;
	struct relay relays[3];
	bool raw;
	struct termios saved;
};

/* Every key goes to the container's terminal, which does the editing and makes the signals. */
static void enter_raw_mode(struct foreground *foreground)
{
	if (tcgetattr(STDIN_FILENO, &foreground->saved) < 0)
		return;
	struct termios raw = foreground->saved;
	cfmakeraw(&raw);
	if (foreground->attachment->io.plain_newlines)
		raw.c_oflag = foreground->saved.c_oflag;
	foreground->raw = tcsetattr(STDIN_FILENO, TCSANOW, &raw) == 0;
}

static void connect_relays(struct foreground *foreground, char *chunks)
{
	const int *pipes = foreground->attachment->pipes;
	int terminal = foreground->process->terminal;
	int input = terminal >= 0 ? terminal : pipes[0];

	foreground->relays[0] = (struct relay){input >= 0 ? STDIN_FILENO : -1, input};
	foreground->relays[1] = (struct relay){terminal >= 0 ? terminal : pipes[1], STDOUT_FILENO};
	foreground->relays[2] = (struct relay){pipes[2], STDERR_FILENO};
	for (size_t i = 0; i < 3; i++)
		foreground->relays[i].chunk = chunks + i * RELAY_CHUNK;
	if (terminal >= 0) {
		fcntl(terminal, F_SETFL, O_NONBLOCK);
		enter_raw_mode(foreground);
	}
}

/* Closing our end gives the process an end of file on its input, or SIGPIPE on its output. */
static void end_stream(struct foreground *foreground, int stream)
{
	const struct relay *relay = &foreground->relays[stream];
	int terminal = foreground->process->terminal;
	struct termios modes;

	close_fd(&foreground->attachment->pipes[stream]);
	/* A terminal whose output nobody takes is hung up, or its writers would block for ever. */
	if (stream == 1 && terminal >= 0 && relay->start < relay->end) {
		foreground->relays[0].from = -1;
		close_fd(&foreground->process->terminal);
	}
	if (stream != 0 || terminal < 0 || tcgetattr(terminal, &modes) < 0)
		return;
	/* A terminal's end of file is a key. After half a line, the first one only sends that. */
	bool mid_line = relay->end > 0 && relay->chunk[relay->end - 1] != '\n';
	write_all(terminal, (cc_t[]){modes.c_cc[VEOF], modes.c_cc[VEOF]}, 1 + mid_line);
}

static void forward_signal(const struct foreground *foreground, int signal)
{
	const struct container *known = foreground->attachment->container;
	auto_arena struct arena arena = {};
	auto_container struct container container = NO_CONTAINER;
	struct error err;

	if (!known ||
	    container_open(&arena, known->root, known->id, UNLOCKED, &container, &err) < 0)
		process_signal(foreground->process->pidfd, signal);
	else if (container_kill(&container, signal, false, &err) < 0 && err.code != -ESRCH)
		warning("%s", err.message);
}

static void take_signal(struct foreground *foreground)
{
	const struct launched_process *process = foreground->process;
	struct signalfd_siginfo info;
	struct winsize size;

	if (read(foreground->attachment->signals, &info, sizeof(info)) != sizeof(info))
		return;
	/* The kernel's SIGPIPE is about one of our own writes. */
	if (info.ssi_signo == SIGCHLD ||
	    (info.ssi_signo == SIGPIPE && (pid_t)info.ssi_pid == getpid()))
		return;
	if (info.ssi_signo != SIGWINCH)
		forward_signal(foreground, (int)info.ssi_signo);
	else if (process->terminal >= 0 && caller_terminal_size(&size))
		ioctl(process->terminal, TIOCSWINSZ, &size);
}

static int take_change(struct foreground *foreground, struct error *err)
{
	const struct container *container = foreground->attachment->container;
	struct follower *follower = &foreground->follower;

	if (follower->fd >= 0)
		return follower_advance(follower, err);
	int status = process_reap(foreground->process->pidfd);
	if (status < 0)
		return fail(err, status, "wait for the process");
	if (container)
		return follower_begin(follower, container->root, container->id, status, err);
	follower->state = FOLLOWED_ENDED;
	follower->exit_status = status;
	return 0;
}

static int serve_until_exit(struct foreground *foreground, struct error *err)
{
	struct attachment *attachment = foreground->attachment;
	const struct follower *follower = &foreground->follower;

	for (;;) {
		struct pollfd watched[WATCHED] = {
			[WATCH_PROCESS] = {follower->fd >= 0 ? follower->fd
							     : foreground->process->pidfd,
					   POLLIN},
			[WATCH_SIGNALS] = {attachment->signals, POLLIN},
			[WATCH_EVENT] = {attachment->event, POLLIN},
		};
		for (int i = 0; i < 3; i++)
			watched[i] = relay_interest(&foreground->relays[i]);
		if (poll(watched, WATCHED, -1) < 0 && errno != EINTR)
			return fail(err, -errno, "wait for the process");
		if (watched[WATCH_EVENT].revents)
			attachment->on_event(attachment->context);
		if (watched[WATCH_PROCESS].revents && take_change(foreground, err) < 0)
			return err->code;
		if (follower->state == FOLLOWED_ENDED)
			return follower->exit_status;
		if (watched[WATCH_SIGNALS].revents)
			take_signal(foreground);
		for (int i = 0; i < 3; i++)
			if (watched[i].revents && !relay_step(&foreground->relays[i]))
				end_stream(foreground, i);
	}
}

/* The process wrote to a pipe, and so cannot know. A reader that left wanted no more. */
static void warn_of_lost_output(const struct relay *relay, const char *stream)
{
	if (relay->write_error && relay->write_error != EPIPE)
		warning("output was lost: write to %s: %s", stream, strerror(relay->write_error));
}

int attachment_wait(struct attachment *attachment, struct launched_process *process,
		    struct error *err)
{
	struct foreground foreground = {attachment, process, NO_FOLLOWER};
	auto_free char *chunks = malloc((size_t)3 * RELAY_CHUNK);

	if (!chunks)
		abort();
	connect_relays(&foreground, chunks);
	int status = serve_until_exit(&foreground, err);
	follower_close(&foreground.follower);
	relay_drain(&foreground.relays[1]);
	relay_drain(&foreground.relays[2]);
	if (foreground.raw)
		tcsetattr(STDIN_FILENO, TCSADRAIN, &foreground.saved);
	warn_of_lost_output(&foreground.relays[1], "standard output");
	warn_of_lost_output(&foreground.relays[2], "standard error");
	return status;
}
