/* Pumps one stream of a process, to or from a client that may come and go. */
#include <string.h>
#include <sys/ioctl.h>

#include "base/cleanup.h"
#include "base/pump.h"
#include "shim/streams.h"

#define LOOK_FOR_READER_MS 500

struct copier {
	struct copier **owner;
	struct pump pump;
	/* Outlasts the pump while it has yet to get a reader, and so long `look` is set. */
	int sink;
	struct timer look;
	int stand_in;
	void (*notice)(void *context);
	void *context;
};

static size_t copier_count;
static uint64_t progress;

void copier_stop(struct copier *copier)
{
	if (!copier)
		return;
	if (copier->owner)
		*copier->owner = NULL;
	pump_stop(&copier->pump);
	timer_stop(&copier->look);
	close_fd(&copier->sink);
	close_fd(&copier->stand_in);
	free(copier);
	copier_count--;
}

static bool holds_bytes_for_nobody(int fifo)
{
	struct pollfd state = {.fd = fifo};
	int held = 0;

	return poll(&state, 1, 0) == 1 && (state.revents & POLLERR) &&
	       ioctl(fifo, FIONREAD, &held) == 0 && held > 0;
}

/*
 * A FIFO forgets its content with its last descriptor, so keep it while containerd is away. Not by
 * inotify: root has few instances, and containerd cannot come back without one.
 */
static void stop_unless_unread(void *context)
{
	struct copier *copier = context;
	int error = copier->pump.write_error;

	/* These two only say that the pipe or the terminal has no reader any more. */
	if (error && error != EPIPE && error != EIO)
		warning("close a process's stream, which cannot be written: %s", strerror(error));
	close_fd(&copier->stand_in);
	if (copier->owner && !error && holds_bytes_for_nobody(copier->sink))
		timer_set(&copier->look, LOOK_FOR_READER_MS);
	else
		copier_stop(copier);
}

static void note_write(void *context, size_t size)
{
	const struct copier *copier = context;

	progress += size;
	if (copier->notice)
		copier->notice(copier->context);
}

void copier_start(struct copier **owner, struct copier_ends ends)
{
	struct copier *copier = malloc(sizeof(*copier));

	if (!copier)
		abort();
	*copier = (struct copier){
		.owner = owner,
		.pump = {NULL, note_write, stop_unless_unread, copier, .borrows_sink = true},
		.sink = ends.sink,
		.look = {stop_unless_unread, copier},
		.stand_in = ends.stand_in,
	};
	*owner = copier;
	copier_count++;
	pump_start(&copier->pump, ends.source, ends.sink);
}

void copier_observe(struct copier *copier, void (*notice)(void *context), void *context)
{
	if (!copier)
		return;
	copier->notice = notice;
	copier->context = context;
}

void copier_drop_stand_in(struct copier *copier)
{
	if (copier)
		close_fd(&copier->stand_in);
}

void copier_flush(struct copier *copier)
{
	if (copier)
		pump_flush(&copier->pump);
}

void copier_finish(struct copier *copier)
{
	if (!copier)
		return;
	*copier->owner = NULL;
	copier->owner = NULL;
	close_fd(&copier->stand_in);
	if (copier->pump.is_running)
		pump_finish(&copier->pump);
	else
		copier_stop(copier);
}

bool copiers_are_busy(void)
{
	return copier_count > 0;
}

uint64_t copiers_progress(void)
{
	return progress;
}
