/*
 * A process's streams: a worker opens them, and the shim copies them. The process only ever gets
 * pipes or a terminal: never a descriptor of a host's file, and nothing that CRIU cannot hand back.
 */
#pragma once

#include "runtime/launch/launch.h"
#include "shim/uri.h"

#define STREAM_COUNT 3

/*
 * A copier pumps one stream of a process, to or from a client that may come and go, and may outlast
 * both. It takes these descriptors, which do not block.
 */
struct copier_ends {
	int source;
	int sink;
	/* Unless -1, the client's side of a FIFO, held so that the client may come and go. */
	int stand_in;
};

/* `*owner` is the copier for as long as it lasts, then NULL. The rest take that NULL. */
struct copier;
void copier_start(struct copier **owner, struct copier_ends ends);

/* Has `notice` called whenever something was copied. */
void copier_observe(struct copier *copier, void (*notice)(void *context), void *context);

/* From now on the stream ends when the client closes its side. */
void copier_drop_stand_in(struct copier *copier);

/* Copies what can be copied right now. */
void copier_flush(struct copier *copier);

/* Leaves its owner, and ends once what the source holds now has reached a sink that is read. */
void copier_finish(struct copier *copier);
void copier_stop(struct copier *copier);

bool copiers_are_busy(void);
/* Grows whenever any copier copies anything. */
uint64_t copiers_progress(void);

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
	/* See `zygote_link` in struct criu_options. */
	int zygote;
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
