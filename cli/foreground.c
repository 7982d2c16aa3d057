/* The loop of a command that stays with its process. */
#include "cli/foreground.h"

#include <signal.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <termios.h>

#include "base/file.h"
#include "base/process.h"
#include "base/pump.h"
#include "runtime/lifecycle/lifecycle.h"
#include "runtime/state/follow.h"

struct foreground {
	struct attachment *attachment;
	struct launched_process *process;
	/* In use once the process has been dumped. */
	struct follower follower;
	struct pump pumps[3];
	struct watch change;
	struct error *err;
	/* The process's exit status once it has ended, or the failure to wait for that. */
	optional_int result;
	bool raw;
	struct termios saved;
};

/* A terminal whose output nobody takes is hung up, or its writers would block for ever. */
static void hang_up_if_unread(void *context)
{
	struct foreground *foreground = context;

	if (!foreground->pumps[STDOUT_FILENO].write_error)
		return;
	pump_stop(&foreground->pumps[STDIN_FILENO]);
	close_fd(&foreground->process->terminal);
}

/* Closing a pipe gives the process an end of file on its input, or SIGPIPE on its output. */
static void start_pump(struct foreground *foreground, int stream, int inner)
{
	struct pump *pump = &foreground->pumps[stream];
	bool is_input = stream == STDIN_FILENO,
	     is_terminal = inner == foreground->process->terminal;
	struct stat status;

	if (inner < 0)
		return;
	*pump = (struct pump){
		.ended = is_terminal && !is_input ? hang_up_if_unread : NULL,
		.context = foreground,
		.to_terminal = is_terminal && is_input,
		.is_shared = fstat(stream, &status) < 0 || !S_ISREG(status.st_mode),
		.borrows_source = is_terminal || is_input,
		.borrows_sink = is_terminal || !is_input,
	};
	pump_start(pump, is_input ? stream : inner, is_input ? inner : stream);
}

static void connect_streams(struct foreground *foreground)
{
	int terminal = foreground->process->terminal;

	for (int i = 0; i < 3; i++)
		start_pump(foreground, i, take_fd(&foreground->attachment->pipes[i]));
	if (terminal < 0)
		return;
	fcntl(terminal, F_SETFL, O_NONBLOCK);
	/* Every key goes to the container's terminal, which edits and makes the signals. */
	if (tcgetattr(STDIN_FILENO, &foreground->saved) == 0) {
		struct termios raw = foreground->saved;
		cfmakeraw(&raw);
		if (foreground->attachment->io.plain_newlines)
			raw.c_oflag = foreground->saved.c_oflag;
		foreground->raw = tcsetattr(STDIN_FILENO, TCSANOW, &raw) == 0;
	}
	start_pump(foreground, STDIN_FILENO, terminal);
	start_pump(foreground, STDOUT_FILENO, terminal);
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

static void take_signal(void *context)
{
	const struct foreground *foreground = context;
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

static int follow(struct foreground *foreground, struct error *err)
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

static void take_change(void *context)
{
	struct foreground *foreground = context;

	if (follow(foreground, foreground->err) < 0)
		set_optional(foreground->result, foreground->err->code);
	else if (foreground->follower.state == FOLLOWED_ENDED)
		set_optional(foreground->result, foreground->follower.exit_status);
	else
		foreground->change.fd = foreground->follower.fd;
}

/* The process wrote to a pipe, and so cannot know. A reader that left wanted no more. */
static void warn_of_lost_output(const struct pump *pump, const char *stream)
{
	if (pump->write_error && pump->write_error != EPIPE)
		warning("output was lost: write to %s: %s", stream, strerror(pump->write_error));
}

int attachment_wait(struct attachment *attachment, struct launched_process *process,
		    struct error *err)
{
	struct foreground foreground = {attachment, process, NO_FOLLOWER, .err = err};
	struct watch signals = {attachment->signals, take_signal, &foreground};
	struct watch *watches[] = {&foreground.change, &signals, &attachment->event};
	struct pump *output = &foreground.pumps[STDOUT_FILENO],
		    *errors = &foreground.pumps[STDERR_FILENO];

	foreground.change = (struct watch){process->pidfd, take_change, &foreground};
	connect_streams(&foreground);
	for_each_in_array(watch, watches)
		watch_for(*watch, POLLIN);
	while (!foreground.result.set)
		loop_turn();
	for_each_in_array(watch, watches)
		watch_for(*watch, 0);
	follower_close(&foreground.follower);

	pump_stop(&foreground.pumps[STDIN_FILENO]);
	pump_finish(output);
	pump_finish(errors);
	while (output->is_running || errors->is_running)
		loop_turn();
	if (foreground.raw)
		tcsetattr(STDIN_FILENO, TCSADRAIN, &foreground.saved);
	warn_of_lost_output(output, "standard output");
	warn_of_lost_output(errors, "standard error");
	return foreground.result.value;
}
