/* Stands between a caller and the interpreter, which the init outlives. See session/driver.py. */
#include <signal.h>
#include <sys/socket.h>

#include "base/arena.h"
#include "base/cleanup.h"
#include "base/loop.h"
#include "base/socket.h"
#include "sandbox/guest/login.h"
#include "sandbox/guest/process.h"

/* Repeated, since one may come just before the cell starts. */
#define INTERRUPTS 4

static void hear_driver(void *unused);
static void interrupt_cell(void *unused);

static pid_t interpreter;
static struct watch driver = {-1, hear_driver};
/* Open while a cell runs, and watched until the caller gives up. */
static struct watch caller = {-1, interrupt_cell};
static struct timer next_interrupt = {interrupt_cell};
static int interrupts;

static void begin_cell(struct work *work)
{
	caller.fd = take_fd(&work->caller);
	watch_for(&caller, POLLIN);
	interrupts = 0;
}

static void end_cell(struct outcome outcome)
{
	tell_outcome(caller.fd, outcome);
	watch_close(&caller);
	timer_stop(&next_interrupt);
}

/* The whole group, as a terminal would: os.system() ignores the signal while its command runs. */
static void interrupt_cell(void *unused)
{
	(void)unused;
	/* A cell may never see the signal, and the driver has to clear up after it all the same. */
	if (!interrupts)
		send(driver.fd, "", 1, MSG_NOSIGNAL | MSG_DONTWAIT);
	watch_for(&caller, 0);
	timer_set(&next_interrupt, CELL_GRACE_MS / INTERRUPTS);
	kill(-interpreter, interrupts++ < INTERRUPTS ? SIGINT : SIGKILL);
}

static void hear_driver(void *unused)
{
	char done;

	(void)unused;
	if (recv(driver.fd, &done, 1, MSG_DONTWAIT) != 1)
		watch_close(&driver);
	else if (caller.fd >= 0)
		end_cell((struct outcome){OUTCOME_READY});
}

static void drop_interpreter(void)
{
	if (interpreter)
		kill(-interpreter, SIGKILL);
	interpreter = 0;
	watch_close(&driver);
}

void interpreter_reap(void)
{
	struct outcome outcome = {};

	if (!reap_children(interpreter, &outcome))
		return;
	drop_interpreter();
	end_cell(outcome);
}

static bool turns_away(const struct work *work)
{
	if (caller.fd >= 0)
		tell_outcome(work->caller, (struct outcome){OUTCOME_BUSY});
	return caller.fd >= 0;
}

int interpreter_start(struct work *work)
{
	static char *const argv[] = {INTERPRETER, "-", NULL};
	const int *channels = work->channels;
	int ends[2];

	if (turns_away(work))
		return 0;
	drop_interpreter();
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return errno;
	auto_close int ours = ends[0], theirs = ends[1];
	const int fds[] = {channels[CHANNEL_TEXT], channels[CHANNEL_OUTPUT],
			   channels[CHANNEL_ERROR], theirs};
	struct outcome failure;
	interpreter = spawn_program(&(struct spawn){argv, fds, COUNT_OF(fds)}, &failure);
	if (!interpreter)
		return failure.start_error ?: EPERM;
	driver.fd = take_fd(&ours);
	watch_for(&driver, POLLIN);
	begin_cell(work);
	return 0;
}

int interpreter_take_cell(struct work *work)
{
	if (turns_away(work))
		return 0;
	login_share_pipes(work->channels);
	if (send_with_fds(driver.fd, "", 1, work->channels, COUNT_OF(work->channels)) < 0)
		tell_outcome(work->caller, (struct outcome){OUTCOME_NO_INTERPRETER});
	else
		begin_cell(work);
	return 0;
}
