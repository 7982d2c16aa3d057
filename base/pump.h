/*
 * Copies one stream, from inside the event loop. A sink that is full holds up its own source, and
 * nothing else. The process has to block or ignore SIGPIPE.
 */
#pragma once

#include "base/buffer.h"
#include "base/loop.h"

#define PUMP_CHUNK (64 << 10)

/* The caller fills in the members down to `borrows_sink`. Each handler may be NULL, or stop it. */
struct pump {
	/* Gets what is read, in place of the sink. The bytes last until any pump reads again. */
	void (*take)(void *context, const char *bytes, size_t size);
	/* Told of each write to the sink. */
	void (*wrote)(void *context, size_t size);
	/* Called once, with both ends closed. It may free the pump. */
	void (*ended)(void *context);
	void *context;
	/* Whether the sink is a terminal's master side, which has no end but a key for one. */
	bool to_terminal;
	/* Whether an end may block, being shared with other programs. SIGRTMAX cuts that short. */
	bool is_shared;
	/* Whether that end is left open, whatever is said below. */
	bool borrows_source, borrows_sink;

	struct watch source, sink;
	struct buffer unwritten;
	bool is_running, is_held, is_dry, is_mid_line, is_ending;
	/* The errno of the write that ended it, if one did. */
	int write_error;
};

/* Takes the descriptors. With a source of -1 it is fed, and with a sink of -1 it has `take`. */
void pump_start(struct pump *pump, int source, int sink);
/* Closes both ends, and calls nobody. Like the rest, it does nothing unless the pump is running. */
void pump_stop(struct pump *pump);

void pump_feed(struct pump *pump, const void *bytes, size_t size);
/* While it is held, it reads nothing but for the two calls below. */
void pump_hold(struct pump *pump, bool held);
/* Copies what can be copied right now. */
void pump_flush(struct pump *pump);
/*
 * Reads what the source holds now, and no more, since a process that was left behind may write for
 * ever. The pump ends once all of that is written, perhaps before this returns.
 */
void pump_finish(struct pump *pump);
