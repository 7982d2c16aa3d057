/*
 * A command's standard streams. It gets pipes, never the caller's own descriptors; these are fed
 * and drained without waiting, so that a slow reader cannot hold up a time limit.
 */
#pragma once

#include <poll.h>
#include <time.h>

#include "sandbox/call/capture.h"

/* Bytes on their way between two descriptors. An end is -1 when it is finished or missing. */
struct stream {
	int from;
	int to;
	struct capture capture;
	/* Whether `to` is a terminal, which has no end but a key that stands for one. */
	bool to_terminal;
	/* Whether the caller's end can make a read or a write wait. */
	bool may_block;
	/* Why a write failed, as a negative errno, unless the reader had left. */
	int failure;
};

struct streams {
	/* Standard input, output and error. */
	struct stream of[3];
	/* The command's ends, for a launch_io. */
	int theirs[3];
	/* Cuts such a wait short. */
	bool has_timer;
	timer_t timer;
};

// clang-format off
#define NO_STREAM {.from = -1, .to = -1}
#define NO_STREAMS {{NO_STREAM, NO_STREAM, NO_STREAM}, {-1, -1, -1}}
// clang-format on

void streams_close(struct streams *streams);
#define auto_streams __attribute__((cleanup(streams_close)))

struct stream_options {
	/* Whether the caller's standard input goes to the command, which otherwise gets none. */
	bool feeds_input;
	/* Whether the output is kept for the verdict, or passed to the caller's own streams. */
	bool keeps_output;
	/* For each stream; zero is none. */
	uint64_t limit;
};

/* Takes SIGURG over. The caller has to hold or ignore SIGPIPE, as call_signals_open() does. */
int streams_open(const struct stream_options *options, struct streams *streams, struct error *err);

/* In place of streams_open(), for the master side of a terminal. */
int streams_open_terminal(int terminal, uint64_t limit, struct streams *streams, struct error *err);

/* Closes `theirs`, once the command has them. */
void streams_hand_over(struct streams *streams);

/* Says what to wait for, and then acts on what poll() has found. */
void streams_watch(const struct streams *streams, struct pollfd watched[3]);
void streams_pump(struct streams *streams, const struct pollfd watched[3]);

/* Takes what has been written so far, without waiting for the writers to end. Never blocks. */
void streams_finish(struct arena *arena, struct streams *streams, struct captured output[2]);

/* Then waits until the caller's own streams have taken the rest. Fails if any was lost. */
int streams_deliver(struct streams *streams, struct error *err);
