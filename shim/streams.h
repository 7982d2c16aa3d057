/*
 * Opens a process's streams, in a worker. The process only ever gets pipes or a terminal: never a
 * descriptor of a file on the host, and nothing that CRIU could not hand back to it.
 */
#pragma once

#include "runtime/launch/launch.h"
#include "shim/copier.h"
#include "shim/uri.h"

#define STREAM_COUNT 3

struct stream_names {
	const char *of[STREAM_COUNT];
	bool terminal;
};

/* What the shim keeps of a launch: nothing but descriptors, each -1 if there is none. */
struct handles {
	struct copier_ends streams[STREAM_COUNT];
	int terminal;
	int logger;
	int process;
};

/* Fills `io->streams` for the process, and the rest of the streams in `handles`. */
int streams_open(struct arena *arena, const struct stream_names *names, const char *id,
		 struct launch_io *io, struct handles *handles, struct error *err);

/* After the launch: takes the process's descriptors, and ties the streams to its terminal. */
int streams_connect(struct launched_process *process, struct handles *handles, struct error *err);

/* Starts a logger, and returns once it is ready. `handles` gets its pidfd and the two sinks. */
int logger_start(struct arena *arena, const struct uri *uri, const char *id,
		 struct handles *handles, struct error *err);
/* Lets it finish what it has been sent, then asks it to end, then ends it. Takes -1. */
void logger_end(int pidfd);
