/* Attends one command in a sandbox: moves its streams, keeps its limits, and notes denied calls. */
#pragma once

#include "runtime/monitor/audit/denials.h"
#include "sandbox/call/meter.h"
#include "sandbox/call/streams.h"

struct call {
	struct arena *arena;
	/* Already started. */
	struct meter *meter;
	struct streams *streams;
	/* Its `fd` is -1 where they cannot be seen. */
	struct denial_watch *denials;
	/* Readable once the command has ended. */
	int done;
	/* From call_signals_open(). */
	int signals;
	/* The master side of the command's terminal, to keep as large as the caller's, or -1. */
	int terminal;
	struct verdict *verdict;
};

enum call_end {
	CALL_DONE,
	/* A time limit is reached, or the caller has had a signal. The verdict says which. */
	CALL_CUT_SHORT,
};

/* Holds the signals that would end the caller, and returns a descriptor from which to read them. */
int call_signals_open(struct error *err);

/* Lets them act again, once there is nothing left to clean up. */
void call_signals_close(int *signals);

/* Whether the caller has had a signal that ends the call. The verdict then says so. */
bool call_is_interrupted(struct call *call);

/* Returns an enum call_end, and kills nothing. It may be called again, to give a command grace. */
int call_wait(struct call *call, struct error *err);

/* Once the command is gone: puts its output and the last denied calls in the verdict. Call
 * streams_deliver() last, since a reader may take any time. */
void call_finish(struct call *call);

/* Reads the report of an init (see init/protocol.h) into the verdict. False if it has made none. */
bool call_read_report(struct call *call, int channel, const char *program);

/* Puts in the verdict the limits that this host could not apply. */
void call_note_unenforced(struct call *call, const struct container *container);

/* Tells the container's supervisor, if it has one, of the limits that were hit. */
void call_tell_limits(const struct call *call, const struct container *container);
