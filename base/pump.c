#include "base/pump.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/param.h>
#include <termios.h>
#include <time.h>
#include <unistd.h>

/* Covers what a terminal or a socket holds. A pipe may be larger, and says so. */
#define MAX_LEFT_OVER (1 << 20)
#define MAX_BLOCKED_NS 5000000
/* One that queues, so that a signal which is sent cannot merge with the timer's. */
#define ALARM SIGRTMAX

static timer_t timer;
static pid_t timer_owner;
static volatile sig_atomic_t alarm_was_sent;

static void note_alarm(int signal, siginfo_t *info, void *context)
{
	(void)signal, (void)context;
	alarm_was_sent |= info->si_code != SI_TIMER;
}

/*
 * A shared descriptor cannot be made non-blocking, and poll() promises little: a terminal may have
 * room for one byte, and another reader may be first. The alarm repeats, in case it comes too soon.
 */
static ssize_t transfer_briefly(int fd, char *bytes, size_t size, bool writes)
{
	const struct timespec limit = {.tv_nsec = MAX_BLOCKED_NS};
	sigset_t alarm, mask;

	sigemptyset(&alarm);
	sigaddset(&alarm, ALARM);
	alarm_was_sent = false;
	sigprocmask(SIG_UNBLOCK, &alarm, &mask);
	timer_settime(timer, 0, &(struct itimerspec){limit, limit}, NULL);
	ssize_t count = writes ? write(fd, bytes, size) : read(fd, bytes, size);
	timer_settime(timer, 0, &(struct itimerspec){}, NULL);
	sigprocmask(SIG_SETMASK, &mask, NULL);
	/* A process that blocks the signal, to pass it on, still gets one that was sent to it. */
	if (alarm_was_sent)
		raise(ALARM);
	return count;
}

static void let_go(struct watch *end, bool stays_open)
{
	watch_for(end, 0);
	if (stays_open)
		end->fd = -1;
	watch_close(end);
}

void pump_stop(struct pump *pump)
{
	if (!pump->is_running)
		return;
	pump->is_running = false;
	let_go(&pump->source, pump->borrows_source);
	let_go(&pump->sink, pump->borrows_sink);
	buffer_release(&pump->unwritten);
}

static void choose_wait(struct pump *pump)
{
	bool is_writing = pump->unwritten.size > 0;

	watch_for(&pump->source, is_writing || pump->is_held || pump->is_dry ? 0 : POLLIN);
	watch_for(&pump->sink, is_writing ? POLLOUT : 0);
}

/* Returns how much the sink has taken. */
static size_t write_some(struct pump *pump, char *bytes, size_t size)
{
	ssize_t count = pump->is_shared ? transfer_briefly(pump->sink.fd, bytes, size, true)
					: write(pump->sink.fd, bytes, size);

	if (count < 0 && errno != EAGAIN && errno != EINTR)
		pump->write_error = errno;
	if (count <= 0)
		return 0;
	pump->is_mid_line = bytes[count - 1] != '\n';
	return count;
}

static void tell_of_write(const struct pump *pump, size_t size)
{
	if (size && pump->wrote && !pump->is_ending)
		pump->wrote(pump->context, size);
}

static void write_once(struct pump *pump)
{
	struct buffer *bytes = &pump->unwritten;
	size_t size = bytes->size ? write_some(pump, bytes->bytes, bytes->size) : 0;

	buffer_consume(bytes, size);
	/* So a stream that keeps up costs no memory. */
	if (!bytes->size)
		buffer_release(bytes);
	tell_of_write(pump, size);
}

/* Returns how much it has read, and passed on. */
static size_t read_once(struct pump *pump)
{
	static char chunk[PUMP_CHUNK];
	int source = pump->source.fd;

	if (source < 0 || pump->is_dry || pump->write_error)
		return 0;
	ssize_t size = pump->is_shared ? transfer_briefly(source, chunk, sizeof(chunk), false)
				       : read(source, chunk, sizeof(chunk));
	if (size <= 0) {
		pump->is_dry = size == 0 || (errno != EAGAIN && errno != EINTR);
		return 0;
	}
	if (pump->take) {
		pump->take(pump->context, chunk, size);
		return size;
	}
	size_t written = pump->unwritten.size ? 0 : write_some(pump, chunk, size);
	if (written < (size_t)size)
		buffer_add(&pump->unwritten, chunk + written, size - written);
	tell_of_write(pump, written);
	return size;
}

/* After half a line, the first end-of-file key only sends that. A full terminal takes them later.
 */
static void press_end_of_file(struct pump *pump)
{
	struct termios modes;

	pump->is_ending = true;
	if (tcgetattr(pump->sink.fd, &modes) < 0)
		return;
	buffer_add(&pump->unwritten, (cc_t[]){modes.c_cc[VEOF], modes.c_cc[VEOF]},
		   1 + pump->is_mid_line);
	write_once(pump);
}

static void go_on(struct pump *pump)
{
	/* A handler may have stopped it. */
	if (!pump->is_running)
		return;
	if (pump->to_terminal && pump->is_dry && !pump->unwritten.size && !pump->is_ending)
		press_end_of_file(pump);
	if (!pump->write_error && (!pump->is_dry || pump->unwritten.size)) {
		choose_wait(pump);
		return;
	}
	pump_stop(pump);
	if (pump->ended)
		pump->ended(pump->context);
}

static void on_ready(void *context)
{
	struct pump *pump = context;

	if (pump->unwritten.size)
		write_once(pump);
	else
		read_once(pump);
	go_on(pump);
}

void pump_start(struct pump *pump, int source, int sink)
{
	const struct sigaction interrupt = {.sa_sigaction = note_alarm, .sa_flags = SA_SIGINFO};

	/* A fork inherits no timer. */
	if (pump->is_shared && timer_owner != getpid() && sigaction(ALARM, &interrupt, NULL) == 0 &&
	    timer_create(CLOCK_MONOTONIC, &(struct sigevent){.sigev_signo = ALARM}, &timer) == 0)
		timer_owner = getpid();
	pump->source = (struct watch){source, on_ready, pump};
	pump->sink = (struct watch){sink, on_ready, pump};
	pump->is_running = true;
	pump->is_dry = pump->is_mid_line = pump->is_ending = false;
	pump->write_error = 0;
	choose_wait(pump);
}

void pump_feed(struct pump *pump, const void *bytes, size_t size)
{
	if (!pump->is_running || !size)
		return;
	buffer_add(&pump->unwritten, bytes, size);
	choose_wait(pump);
}

void pump_hold(struct pump *pump, bool held)
{
	pump->is_held = held;
	if (pump->is_running)
		choose_wait(pump);
}

static size_t max_left_over(const struct pump *pump)
{
	int pipe_size = fcntl(pump->source.fd, F_GETPIPE_SZ);

	return MAX(pipe_size, MAX_LEFT_OVER);
}

void pump_flush(struct pump *pump)
{
	if (!pump->is_running)
		return;
	size_t most = max_left_over(pump);
	write_once(pump);
	for (size_t total = 0, size = 1; size && !pump->unwritten.size && total < most;)
		total += size = read_once(pump);
	go_on(pump);
}

void pump_finish(struct pump *pump)
{
	if (!pump->is_running)
		return;
	size_t most = max_left_over(pump);
	for (size_t total = 0, size = 1; size && total < most;)
		total += size = read_once(pump);
	pump->is_dry = true;
	write_once(pump);
	go_on(pump);
}
