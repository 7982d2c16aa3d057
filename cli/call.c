#include "cli/call.h"

#include <sys/signalfd.h>

#include "base/file.h"
#include "cli/foreground.h"
#include "cli/output.h"

#define MAX_NAMED_FILES 10
#define LINE_SIZE 1024

struct terminal_size own_terminal_size(void)
{
	struct winsize size = {};

	caller_terminal_size(&size);
	return (struct terminal_size){size.ws_row, size.ws_col};
}

static int hear_signal(struct call_control *control, struct terminal_size *size)
{
	struct signalfd_siginfo info;

	if (read(control->fd, &info, sizeof(info)) != sizeof(info))
		return 0;
	if (info.ssi_signo != SIGWINCH)
		return (int)info.ssi_signo;
	*size = own_terminal_size();
	return 0;
}

void own_call_hold_signals(const struct own_call *own)
{
	/* A stopped caller would keep no time limit. */
	static const int others[] = {SIGPIPE, SIGTSTP, SIGTTIN, SIGTTOU};
	sigset_t held = own->watched;

	for_each_in_array(signal, others)
		sigaddset(&held, *signal);
	sigprocmask(SIG_BLOCK, &held, NULL);
}

/* Every key goes to the command's terminal, which does the editing and makes the signals. */
static void begin(struct call_control *control)
{
	struct own_call *own = (struct own_call *)control;

	own_call_hold_signals(own);
	if (!own->call.has_terminal || own->is_raw || tcgetattr(STDIN_FILENO, &own->cooked) < 0)
		return;
	struct termios raw = own->cooked;
	cfmakeraw(&raw);
	own->is_raw = tcsetattr(STDIN_FILENO, TCSANOW, &raw) == 0;
}

int own_call_open(struct own_call *own, struct call call, struct error *err)
{
	static const int ending[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM};

	*own = (struct own_call){{-1, hear_signal, begin}, call};
	own->call.control = &own->control;
	own->call.streams[0] = call.command.count ? STDIN_FILENO : -1;
	own->call.streams[1] = call.is_detailed ? -1 : STDOUT_FILENO;
	own->call.streams[2] = call.is_detailed ? -1 : STDERR_FILENO;
	sigemptyset(&own->watched);
	if (call.has_terminal) {
		own->call.terminal = own_terminal_size();
		sigaddset(&own->watched, SIGWINCH);
	}
	for_each_in_array(signal, ending) {
		struct sigaction present;
		/* As under nohup. */
		if (sigaction(*signal, NULL, &present) < 0 || present.sa_handler != SIG_IGN)
			sigaddset(&own->watched, *signal);
	}
	own->control.fd = signalfd(-1, &own->watched, SFD_CLOEXEC | SFD_NONBLOCK);
	return own->control.fd < 0 ? fail(err, -errno, "watch for signals") : 0;
}

void own_call_close(struct own_call *own)
{
	if (own->is_raw)
		tcsetattr(STDIN_FILENO, TCSANOW, &own->cooked);
	sigprocmask(SIG_UNBLOCK, &own->watched, NULL);
	close_fd(&own->control.fd);
}

void warn_of_skipped(const struct file_report *report)
{
	const string_map *skipped = &report->skipped;
	char line[LINE_SIZE];

	for (size_t i = 0; i < skipped->count && i < MAX_NAMED_FILES; i++)
		warning("not copied out (%s): %s", skipped->items[i].value,
			text_printable(line, sizeof(line), skipped->items[i].key));
	if (skipped->count > MAX_NAMED_FILES)
		warning("not copied out: %zu more, which --json lists",
			skipped->count - MAX_NAMED_FILES);
}

/* For a cell, as Python's own prompt would. */
static int show_in_words(struct arena *arena, const struct verdict *verdict, struct error *err)
{
	const struct reply_text *result = &verdict->reply.of[REPLY_RESULT];
	const struct reply_text *traceback = &verdict->reply.of[REPLY_TRACEBACK];
	const char *explanation = verdict_explanation(arena, verdict);
	auto_buffer struct buffer text = {};
	char line[LINE_SIZE];

	(void)write_all(STDERR_FILENO, traceback->bytes, traceback->size);
	warn_of_skipped(&verdict->files);
	if (explanation)
		log_error(text_printable(line, sizeof(line), explanation));
	if (verdict->state_lost)
		warning("the interpreter has ended: its variables are lost, and the files are kept");
	if (!result->bytes)
		return 0;
	buffer_add(&text, result->bytes, result->size);
	buffer_add_text(&text, "\n");
	return print_text(&text, err);
}

int show_verdict(struct arena *arena, const struct verdict *verdict, bool as_json,
		 struct error *err)
{
	int result = as_json ? print_json(verdict_to_json(arena, verdict), JSON_COMPACT, err)
			     : show_in_words(arena, verdict, err);

	return result < 0 ? result : verdict_exit_status(verdict);
}
