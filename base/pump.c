#include "base/pump.h"

#include <signal.h>
#include <sys/time.h>
#include <termios.h>
#include <unistd.h>

#include "base/file.h"

/* Covers the largest pipe that an unprivileged process can ask for. */
#define MAX_LEFT_OVER (1 << 20)
#define MAX_BLOCKED_US 5000

static void only_interrupt(int signal)
{
	(void)signal;
}

/*
 * A shared descriptor cannot be made non-blocking, and poll() promises little: a terminal may have
 * room for one byte, and another reader may be first. The alarm repeats, in case it comes too soon.
 */
static void limit_wait(const struct pump *pump, bool on)
{
	const struct timeval time = {.tv_usec = on ? MAX_BLOCKED_US : 0};
	int saved = errno;

	if (pump->is_shared)
		setitimer(ITIMER_REAL, &(struct itimerval){time, time}, NULL);
	errno = saved;
}

void pump_stop(struct pump *pump)
{
	if (!pump->is_running)
		return;
	pump->is_running = false;
	watch_close(&pump->source);
	watch_close(&pump->sink);
	buffer_release(&pump->unwritten);
}

static void end(struct pump *pump)
{
	struct termios modes;

	/* After half a line, the first end-of-file key only sends that. */
	if (pump->to_terminal && !pump->write_error && tcgetattr(pump->sink.fd, &modes) == 0)
		write_all(pump->sink.fd, (cc_t[]){modes.c_cc[VEOF], modes.c_cc[VEOF]},
			  1 + pump->is_mid_line);
	pump_stop(pump);
	if (pump->ended)
		pump->ended(pump->context);
}

static void choose_wait(struct pump *pump)
{
	bool is_writing = pump->unwritten.size > 0;

	watch_for(&pump->source, is_writing || pump->is_held || pump->is_dry ? 0 : POLLIN);
	watch_for(&pump->sink, is_writing ? POLLOUT : 0);
}

/* Returns how much it has read. */
static size_t read_once(struct pump *pump)
{
	static char chunk[PUMP_CHUNK];

	if (pump->source.fd < 0 || pump->is_dry)
		return 0;
	limit_wait(pump, true);
	ssize_t size = read(pump->source.fd, chunk, sizeof(chunk));
	limit_wait(pump, false);
	if (size <= 0)
		pump->is_dry = size == 0 || (errno != EAGAIN && errno != EINTR);
	else if (pump->take)
		pump->take(pump->context, chunk, size);
	else
		buffer_add(&pump->unwritten, chunk, size);
	return size > 0 ? size : 0;
}

static void write_once(struct pump *pump)
{
	struct buffer *bytes = &pump->unwritten;

	if (!bytes->size)
		return;
	limit_wait(pump, true);
	ssize_t size = write(pump->sink.fd, bytes->bytes, bytes->size);
	limit_wait(pump, false);
	if (size < 0 && errno != EAGAIN && errno != EINTR)
		pump->write_error = errno;
	if (size <= 0)
		return;
	pump->is_mid_line = bytes->bytes[size - 1] != '\n';
	buffer_consume(bytes, size);
	if (pump->wrote)
		pump->wrote(pump->context, size);
}

static void go_on(struct pump *pump)
{
	if (pump->write_error || (pump->is_dry && !pump->unwritten.size))
		end(pump);
	else
		choose_wait(pump);
}

static void on_ready(void *context)
{
	struct pump *pump = context;

	if (!pump->unwritten.size)
		read_once(pump);
	write_once(pump);
	go_on(pump);
}

void pump_start(struct pump *pump, int source, int sink)
{
	if (pump->is_shared)
		sigaction(SIGALRM, &(struct sigaction){.sa_handler = only_interrupt}, NULL);
	pump->source = (struct watch){source, on_ready, pump};
	pump->sink = (struct watch){sink, on_ready, pump};
	pump->is_running = true;
	pump->is_dry = pump->is_mid_line = false;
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

void pump_flush(struct pump *pump)
{
	if (!pump->is_running)
		return;
	write_once(pump);
	for (size_t total = 0, size = 1; size && !pump->unwritten.size && total < MAX_LEFT_OVER;) {
		total += size = read_once(pump);
		write_once(pump);
	}
	go_on(pump);
}

void pump_finish(struct pump *pump)
{
	if (!pump->is_running)
		return;
	for (size_t total = 0, size = 1; size && total < MAX_LEFT_OVER;)
		total += size = read_once(pump);
	pump->is_dry = true;
	write_once(pump);
	go_on(pump);
}
