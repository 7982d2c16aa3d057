/* Asks at the controlling terminal. Standard input is left to the workload. */
#include <signal.h>
#include <termios.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "hooks/approve/show.h"

#define FIRST_LINES 40
/* An earlier workload may have left the terminal concealing text, or with other characters. */
#define PLAIN_TEXT "\033[0m\033(B\017"

/* A hook has a process group of its own, and only the one in the foreground may read. */
static int open_terminal(struct error *err)
{
	auto_close int terminal = open_at(AT_FDCWD, "/dev/tty", O_RDWR | O_NONBLOCK);
	pid_t callers = getpgid(getppid());

	if (terminal < 0)
		return refuse(err, "there is no terminal to ask on, and no command to ask through");
	/* Then a read from the background fails, and does not stop the job. */
	signal(SIGTTIN, SIG_IGN);
	signal(SIGTTOU, SIG_IGN);
	if (tcgetpgrp(terminal) != callers || setpgid(0, callers) < 0)
		return refuse(err, "cannot ask on the terminal from the background");
	return take_fd(&terminal);
}

/* Keeps the start of the line, and leaves none of it for the workload. */
static int read_line(int terminal, int64_t deadline, char *line, size_t size)
{
	for (size_t used = 0;;) {
		char byte;
		int count = wait_readable(terminal, deadline) ?: or_errno(read(terminal, &byte, 1));
		if (count == -EAGAIN)
			continue;
		if (count <= 0 || byte == '\n' || byte == '\r') {
			line[count > 0 ? used : 0] = '\0';
			return count < 0 ? count : 0;
		}
		if (used < size - 1)
			line[used++] = byte;
	}
}

static int ask(int terminal, const struct json *request, size_t max_lines, int64_t deadline,
	       char *answer, size_t size)
{
	auto_buffer struct buffer text = {};
	auto_buffer struct buffer prompt = {};

	buffer_add_text(&text, PLAIN_TEXT "\n");
	bool cut = show_request(request, max_lines, &text);
	buffer_printf(&prompt, "Run it? [y/N%s] ", cut ? ", or v to view the files whole" : "");
	/* What was typed ahead, or what a workload had the terminal answer, approves nothing. */
	return write_all_until(terminal, &text, deadline) ?: or_errno(tcflush(terminal, TCIFLUSH))
					      ?: write_all_until(terminal, &prompt, deadline)
					      ?: read_line(terminal, deadline, answer, size);
}

int ask_on_terminal(const struct json *request, int64_t deadline, struct error *err)
{
	auto_close int terminal = open_terminal(err);
	char answer[8] = "";

	if (terminal < 0)
		return terminal;
	int result = ask(terminal, request, FIRST_LINES, deadline, answer, sizeof(answer));
	while (result == 0 && strcasecmp(answer, "v") == 0)
		result = ask(terminal, request, ALL_LINES, deadline, answer, sizeof(answer));
	if (result == -ETIMEDOUT) {
		/* Half an answer must not reach the shell. */
		tcflush(terminal, TCIFLUSH);
		write_all(terminal, "\n", 1);
		return fail_saying(err, result, "no answer in time");
	}
	if (result < 0)
		return fail(err, result, "ask on the terminal");
	if (strcasecmp(answer, "y") != 0 && strcasecmp(answer, "yes") != 0)
		return refuse(err, "the operator said no");
	return 0;
}
