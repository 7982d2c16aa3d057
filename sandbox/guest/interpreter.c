/* Stands between callers and the interpreters. See interpreter/protocol.py. */
#include <signal.h>
#include <sys/socket.h>

#include "base/arena.h"
#include "base/cleanup.h"
#include "base/file.h"
#include "base/loop.h"
#include "base/socket.h"
#include "sandbox/guest/family.h"
#include "sandbox/guest/login.h"
#include "sandbox/guest/process.h"

/* Repeated, since one may come just before the cell starts. */
#define INTERRUPTS 4

struct interpreter {
	struct family family;
	struct watch driver;
	/* Open while a cell runs, and watched until the caller gives up. */
	struct watch caller;
	struct timer next_interrupt;
	int interrupts;
	/* Write ends. All cells share them, since a worker keeps those that it began with. */
	int output[2];
};

/* Each is made when its number is first asked for. */
static struct interpreter *interpreters[MAX_INTERPRETERS];

static void begin_cell(struct interpreter *interpreter, struct work *work)
{
	interpreter->caller.fd = take_fd(&work->caller);
	watch_for(&interpreter->caller, POLLIN);
	interpreter->interrupts = 0;
}

static void end_cell(struct interpreter *interpreter, struct outcome outcome)
{
	tell_outcome(interpreter->caller.fd, outcome);
	watch_close(&interpreter->caller);
	timer_stop(&interpreter->next_interrupt);
}

static void interrupt_cell(void *context)
{
	struct interpreter *interpreter = context;

	/* Some kernels take no signal, and have to be asked. */
	if (!interpreter->interrupts)
		send(interpreter->driver.fd, "", 1, MSG_NOSIGNAL | MSG_DONTWAIT);
	watch_for(&interpreter->caller, 0);
	timer_set(&interpreter->next_interrupt, CELL_GRACE_MS / INTERRUPTS);
	if (interpreter->interrupts++ < INTERRUPTS)
		family_interrupt(&interpreter->family);
	else
		kill(-interpreter->family.group, SIGKILL);
}

static void hear_driver(void *context)
{
	struct interpreter *interpreter = context;
	char done;

	if (recv(interpreter->driver.fd, &done, 1, MSG_DONTWAIT) != 1) {
		watch_close(&interpreter->driver);
		return;
	}
	if (interpreter->caller.fd < 0)
		return;
	if (!interpreter->family.own.count)
		family_note_own(&interpreter->family);
	if (interpreter->interrupts)
		family_end_cell(&interpreter->family);
	end_cell(interpreter, (struct outcome){OUTCOME_READY});
}

static void end_interpreter(struct interpreter *interpreter, struct outcome outcome)
{
	family_end(&interpreter->family);
	watch_close(&interpreter->driver);
	for_each_in_array(end, interpreter->output)
		close_fd(end);
	end_cell(interpreter, outcome);
}

void interpreter_reap(void)
{
	struct outcome outcome = {};

	for (pid_t child; (child = reap_child(&outcome));)
		for_each_in_array(each, interpreters)
			if (*each && (*each)->family.group == child)
				end_interpreter(*each, outcome);
}

bool interpreter_owns(pid_t pid)
{
	for_each_in_array(each, interpreters)
		if (*each && array_has((*each)->family.own, pid))
			return true;
	return false;
}

static struct interpreter *find(uint16_t number)
{
	if (interpreters[number])
		return interpreters[number];

	struct interpreter *made = interpreters[number] = malloc(sizeof(*made));
	if (!made)
		abort();
	*made = (struct interpreter){.driver = {-1, hear_driver, made},
				     .caller = {-1, interrupt_cell, made},
				     .next_interrupt = {interrupt_cell, made},
				     .output = {-1, -1}};
	return made;
}

static int start(struct interpreter *interpreter, struct work *work)
{
	static char *const argv[] = {INTERPRETER, "-", NULL};
	const int *channels = work->channels;
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return errno;
	auto_close int ours = ends[0], theirs = ends[1];
	const int fds[] = {channels[CHANNEL_TEXT], channels[CHANNEL_OUTPUT],
			   channels[CHANNEL_ERROR], theirs};
	struct outcome failure;
	interpreter->family.group =
		spawn_program(&(struct spawn){argv, fds, COUNT_OF(fds)}, &failure);
	if (!interpreter->family.group)
		return failure.start_error ?: EPERM;
	interpreter->driver.fd = take_fd(&ours);
	watch_for(&interpreter->driver, POLLIN);
	begin_cell(interpreter, work);
	return 0;
}

/* Returns the end to read, or a negative errno. */
static int open_output(int *write_end)
{
	int ends[2] = {*write_end < 0 ? -1 : discard_take_back(*write_end)};

	if (ends[0] >= 0)
		return ends[0];
	close_fd(write_end);
	if (pipe2(ends, O_CLOEXEC) < 0)
		return or_errno(-1);
	fcntl(ends[0], F_SETFL, O_NONBLOCK);
	*write_end = ends[1];
	return ends[0];
}

static int take_cell(struct interpreter *interpreter, struct work *work)
{
	int *output = interpreter->output;

	for (int i = 0; i < 2 && interpreter->driver.fd >= 0; i++)
		if ((work->cell_output[i] = open_output(&output[i])) < 0)
			return -work->cell_output[i];

	const int fds[] = {work->channels[CHANNEL_INPUT], output[0], output[1],
			   work->channels[CHANNEL_TEXT], work->channels[CHANNEL_REPLY]};
	login_share_pipes(fds);
	family_note_earlier(&interpreter->family);
	if (send_with_fds(interpreter->driver.fd, "", 1, fds, COUNT_OF(fds)) < 0)
		tell_outcome(work->caller, (struct outcome){OUTCOME_NO_INTERPRETER});
	else
		begin_cell(interpreter, work);
	return 0;
}

int interpreter_serve(struct work *work)
{
	bool is_cell = work->request.kind == REQUEST_CELL,
	     only_ends = !is_cell && !work->text->size;

	if (work->request.interpreter >= MAX_INTERPRETERS)
		return EINVAL;
	struct interpreter *interpreter = find(work->request.interpreter);
	if (interpreter->caller.fd >= 0 && !only_ends) {
		tell_outcome(work->caller, (struct outcome){OUTCOME_BUSY});
		return 0;
	}
	if (is_cell)
		return take_cell(interpreter, work);
	end_interpreter(interpreter, (struct outcome){OUTCOME_ENDED, .status = SIGKILL});
	if (!only_ends)
		return start(interpreter, work);
	tell_outcome(work->caller, (struct outcome){OUTCOME_NO_INTERPRETER});
	return 0;
}
