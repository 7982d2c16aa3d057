/*
 * Answers requests, in the event loop: in the guest, or in the process that stands in for it on
 * the host. Streams and files are dealt with here, and processes are the runner's.
 */
#pragma once

#include <stdbool.h>

#include "base/buffer.h"
#include "sandbox/stream/frame.h"
#include "sandbox/stream/options.h"

/* What a runner is to run. It may take the descriptors, and the rest are closed. */
struct work {
	struct request request;
	const struct buffer *text;
	/* The process's ends of the channels. A command has only its standard streams. */
	int channels[CHANNEL_FILE];
	/* A socket for the outcome, which becomes readable if the work is cancelled. */
	int caller;
	/* The text, unless that is for the interpreter. */
	struct request_options options;
	/* In the guest, the runner gives the pipes from which to read a cell's two streams. */
	int cell_output[2];
};

struct runner {
	/* Returns 0, or the errno with which the work could not be started. */
	int (*start)(struct work *work);
	/* From the other end of `caller`. Leaves `outcome` alone if there is none. */
	void (*read_outcome)(int socket, struct outcome *outcome);
	/* Keeps a pipe empty, so that what was left in the background can go on writing. */
	void (*discard)(int pipe);
	/* Kills every process but the init and the jobs. */
	void (*purge)(void);
	bool is_inside;
	/* NULL outside. The first takes the socket, and the second ends all those before a dump. */
	void (*take_over)(int socket, const struct request *request, const struct buffer *text);
	void (*wind_up)(int knock);
};

/* After folder_hold() or folder_follow(). */
void serve_prepare(const struct runner *chosen);
/* Takes the socket. */
void serve_stream(int socket);
bool serve_is_busy(void);

/* Makes a terminal, whose master side does not block. Returns 0 or a negative errno. */
int make_terminal(struct terminal_size size, int *master, int *slave);
