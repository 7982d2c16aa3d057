#include "shim/relay.h"

#include <poll.h>
#include <string.h>
#include <sys/ioctl.h>

#include "base/buffer.h"
#include "base/cleanup.h"
#include "base/loop.h"

#define CHUNK (64 << 10)
/* Covers the largest pipe that an unprivileged process can ask for. */
#define CHUNKS_IN_A_PIPE 17
#define LOOK_FOR_READER_MS 500

struct relay {
	struct relay **owner;
	struct watch source;
	struct watch sink;
	/* Set while the source has ended, and the sink has yet to get a reader. */
	struct timer look;
	int stand_in;
	struct buffer unwritten;
	/* Once it has no owner. Bounds what a process that was left behind can add. */
	int reads_left;
	void (*notice)(void *context);
	void *context;
};

enum step {
	STEP_COPIED,
	STEP_WAITING,
	STEP_ENDED,
};

static size_t relay_count;
static uint64_t progress;

void relay_stop(struct relay *relay)
{
	if (!relay)
		return;
	if (relay->owner)
		*relay->owner = NULL;
	watch_close(&relay->source);
	watch_close(&relay->sink);
	timer_stop(&relay->look);
	close_fd(&relay->stand_in);
	buffer_release(&relay->unwritten);
	free(relay);
	relay_count--;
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
static bool await_reader(struct relay *relay)
{
	relay_drop_stand_in(relay);
	if (!holds_bytes_for_nobody(relay->sink.fd))
		return false;
	timer_set(&relay->look, LOOK_FOR_READER_MS);
	return true;
}

static enum step wait_for(struct relay *relay, struct watch *end)
{
	watch_for(&relay->source, end == &relay->source ? POLLIN : 0);
	watch_for(&relay->sink, end == &relay->sink ? POLLOUT : 0);
	return STEP_WAITING;
}

static enum step fill(struct relay *relay)
{
	if (relay->source.fd < 0)
		return relay->owner ? STEP_WAITING : STEP_ENDED;
	if (!relay->owner && relay->reads_left-- == 0)
		return STEP_ENDED;

	ssize_t size = read(relay->source.fd, buffer_reserve(&relay->unwritten, CHUNK), CHUNK);
	if (size > 0) {
		buffer_commit(&relay->unwritten, size);
		return STEP_COPIED;
	}
	bool may_go_on = size < 0 && errno == EAGAIN;
	buffer_release(&relay->unwritten);
	if (!relay->owner)
		return STEP_ENDED;
	if (may_go_on)
		return wait_for(relay, &relay->source);
	watch_close(&relay->source);
	return await_reader(relay) ? wait_for(relay, NULL) : STEP_ENDED;
}

static enum step copy_once(struct relay *relay)
{
	enum step step = relay->unwritten.size > 0 ? STEP_COPIED : fill(relay);

	if (step != STEP_COPIED)
		return step;
	ssize_t size = write(relay->sink.fd, relay->unwritten.bytes, relay->unwritten.size);
	if (size < 0 && errno == EAGAIN)
		return wait_for(relay, &relay->sink);
	if (size < 0) {
		/* These two only say that the pipe or the terminal has no reader any more. */
		if (errno != EPIPE && errno != EIO)
			warning("close a process's stream, which cannot be written: %s",
				strerror(errno));
		return STEP_ENDED;
	}
	buffer_consume(&relay->unwritten, size);
	progress += size;
	if (relay->notice)
		relay->notice(relay->context);
	return STEP_COPIED;
}

void relay_flush(struct relay *relay)
{
	enum step step = STEP_COPIED;

	if (!relay)
		return;
	/* With an owner, the source may never run dry, and the others need their turn. */
	for (int i = 0; step == STEP_COPIED && (!relay->owner || i < CHUNKS_IN_A_PIPE); i++)
		step = copy_once(relay);
	if (step == STEP_ENDED)
		relay_stop(relay);
	else if (step == STEP_COPIED)
		wait_for(relay, relay->unwritten.size > 0 ? &relay->sink : &relay->source);
}

static void on_ready(void *relay)
{
	relay_flush(relay);
}

static void look_for_reader(void *relay)
{
	if (!await_reader(relay))
		relay_stop(relay);
}

void relay_start(struct relay **owner, struct relay_ends ends)
{
	struct relay *relay = malloc(sizeof(*relay));

	if (!relay)
		abort();
	*relay = (struct relay){
		.owner = owner,
		.source = {ends.source, on_ready, relay},
		.sink = {ends.sink, on_ready, relay},
		.look = {look_for_reader, relay},
		.stand_in = ends.stand_in,
	};
	*owner = relay;
	relay_count++;
	wait_for(relay, &relay->source);
}

void relay_observe(struct relay *relay, void (*notice)(void *context), void *context)
{
	if (!relay)
		return;
	relay->notice = notice;
	relay->context = context;
}

void relay_drop_stand_in(struct relay *relay)
{
	if (relay)
		close_fd(&relay->stand_in);
}

void relay_finish(struct relay *relay)
{
	if (!relay)
		return;
	*relay->owner = NULL;
	relay->owner = NULL;
	/* A terminal gives 4 KiB a read. */
	relay->reads_left = 2 * CHUNKS_IN_A_PIPE;
	relay_drop_stand_in(relay);
	relay_flush(relay);
}

bool relays_are_busy(void)
{
	return relay_count > 0;
}

uint64_t relays_progress(void)
{
	return progress;
}
