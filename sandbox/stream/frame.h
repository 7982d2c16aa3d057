/*
 * What runcage and the guest, the first process of a sandbox, say to each other. Each request has
 * a byte stream of its own, which carries frames: a header, and the bytes that it announces.
 *
 *	runcage: DATA(text)... REQUEST     then DATA(input), ACK, CLOSE, RESIZE, CANCEL
 *	guest:   DATA(output, error, reply), ACK, CLOSE...  OUTCOME  entries  DONE
 *
 * A request for files has no OUTCOME, and in REQUEST_PUT it is runcage that sends the entries and a
 * DONE. A file's ENTRY is followed by its DATA and a CLOSE if contents were asked for. Whoever
 * closes the stream ends the work. Both sides are on one machine, so numbers are in its byte order.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/buffer.h"

#define STREAM_VERSION 1
#define FRAME_MAX_BYTES (64 << 10)
#define MAX_TEXT_BYTES (17 << 20)
/* A cell that still runs this long after a CANCEL loses its interpreter. */
#define CELL_GRACE_MS 2000
/* If the work has not ended this long after a CANCEL, the guest kills every other process. */
#define PURGE_AFTER_MS (CELL_GRACE_MS + 3000)
#define INTERPRETER "python3"
#define MAX_INTERPRETERS 32

enum frame_type {
	FRAME_REQUEST,
	FRAME_DATA,
	/* The receiver has room for `amount` more bytes of the channel. */
	FRAME_ACK,
	/* From either end of a channel. */
	FRAME_CLOSE,
	FRAME_RESIZE,
	FRAME_CANCEL,
	FRAME_OUTCOME,
	/* Its bytes are the path, and for a link a NUL and the target. */
	FRAME_ENTRY,
	FRAME_DONE,
	FRAME_TYPES,
};

enum channel_number {
	CHANNEL_INPUT,
	CHANNEL_OUTPUT,
	CHANNEL_ERROR,
	CHANNEL_TEXT,
	/* What the interpreter has to say of a cell: see call/reply.h. */
	CHANNEL_REPLY,
	CHANNEL_FILE,
	CHANNELS,
};

enum request_kind {
	/* The text holds the arguments, each ended by a NUL. */
	REQUEST_COMMAND,
	/* Replaces the interpreter of that number. The text is its driver, or empty for none. */
	REQUEST_INTERPRETER,
	/* The text is for the driver: see interpreter/protocol.py. */
	REQUEST_CELL,
	/* The text names a file or a folder of the workspace. */
	REQUEST_GET,
	REQUEST_PUT,
	/* Runs nothing. The text has paths, each ended by a NUL, that a stand-in has put there. */
	REQUEST_CHANGES,
	/* To a port of the loopback. A DONE answers, and unless that has an error, raw bytes
	 * follow. */
	REQUEST_CONNECT,
	/* A DONE answers, whose `entry` is an enum guest_level. */
	REQUEST_LEVEL,
	/* These four have an OUTCOME, and their text is a struct request_options. */
	REQUEST_JOB,
	REQUEST_LOGS,
	REQUEST_SIGNAL,
	/* Looks up a user. The output has the variables that it implies, each ended by a NUL. */
	REQUEST_USER,
	/* As those four. The output has a struct job_summary for each job, the oldest first. */
	REQUEST_JOB_LIST,
	/* Does an enum job_action to a job that runs. */
	REQUEST_JOB_CONTROL,
	/* The output has a packet for each job that runs: its pid, and the text of its request. */
	REQUEST_RUNNING_JOBS,
	/* OUTCOME_READY if nothing seems to be under way, and else OUTCOME_RUNNING. */
	REQUEST_QUIET,
	/* From here on the stream carries file_packets.h. The text is a struct request_options. */
	REQUEST_FILES,
};

static inline bool request_has_outcome(unsigned kind)
{
	return kind <= REQUEST_CELL || (kind >= REQUEST_JOB && kind <= REQUEST_QUIET);
}

/* What a guest can do. The first ones know no REQUEST_LEVEL, and answer it with -EOPNOTSUPP. */
enum guest_level {
	/* The requests from REQUEST_LEVEL on, HAS_OPTIONS and FROM_ROOT. */
	LEVEL_JOBS = 1,
	LEVEL_JOB_LIST,
	/* More than one interpreter, and ending one. */
	LEVEL_INTERPRETERS,
	/* The requests from REQUEST_JOB_CONTROL on, WITH_INPUT and bookmarks. */
	LEVEL_JOB_CONTROL,
};

enum request_flag {
	WITH_TERMINAL = 1 << 0,
	/* The sandbox is for this command alone, and every process ends with it. */
	IS_LAST = 1 << 1,
	/* At the end, look for changes in the workspace. */
	TRACKS_CHANGES = 1 << 2,
	SENDS_ENTRIES = 1 << 3,
	SENDS_CONTENTS = 1 << 4,
	/* The text of a REQUEST_COMMAND is a struct request_options. */
	HAS_OPTIONS = 1 << 5,
	/* Paths start at the root and lead through links. A REQUEST_GET's own is answered as ".".
	 */
	FROM_ROOT = 1 << 6,
	/* Changes will be asked for: do now what the next request would have to do at its start. */
	PREPARES_CHANGES = 1 << 7,
	/* If the working folder is missing, make it: a stand-in is about to write there. */
	MAKES_WORKSPACE = 1 << 8,
	/* A job's input stays open, for JOB_FEED. */
	WITH_INPUT = 1 << 9,
	/* A job is killed once its bookmarks have all been removed, or have lapsed. */
	ENDS_UNREAD = 1 << 10,
};

struct terminal_size {
	uint16_t rows, columns;
};

struct request {
	uint16_t kind, flags;
	union {
		struct terminal_size terminal;
		uint16_t port;
		uint16_t interpreter;
	};
	/* What the files that are sent may add up to, or 0. */
	uint64_t budget;
	/* The `moment` of the last changes that have arrived, or 0 for those of the last look. */
	int64_t since;
};

enum outcome_kind {
	/* The command or the interpreter has ended, or did not start. */
	OUTCOME_ENDED,
	/* The interpreter is ready for the next cell, or a user has been found. */
	OUTCOME_READY,
	/* The cell of a caller that has died is still being interrupted. */
	OUTCOME_BUSY,
	OUTCOME_NO_INTERPRETER,
	/* A command was not started: its folder could not be entered, and `start_error` says why.
	 */
	OUTCOME_NO_FOLDER,
	/* Nor with these: the user is unknown, or cannot be changed. */
	OUTCOME_NO_USER,
	OUTCOME_ONE_USER,
	OUTCOME_TOO_MANY_JOBS,
	OUTCOME_NO_JOB,
	/* A job has started, has been signalled, or has written nothing more so far. */
	OUTCOME_RUNNING,
	/* Reading a job's output has been broken off, and can go on from `positions`. */
	OUTCOME_MORE,
	OUTCOME_TIMED_OUT,
	OUTCOME_KINDS,
};

struct outcome {
	uint32_t kind;
	/* The errno with which the program could not be started, or 0. */
	int32_t start_error;
	/* As wait() gives it. */
	int32_t status;
	/* Whether SIGXFSZ ended it, or an orphan. */
	uint16_t hit_file_size;
	/* Whether some of a job's output was dropped before it could be sent. */
	uint16_t has_gap;
	union {
		/* How much of a job's two streams has gone by, modulo 4G. */
		uint32_t positions[2];
		/* The user and the group. */
		uint32_t ids[2];
		/* Of a job that has started, or has been controlled. */
		struct {
			uint32_t pid, has_terminal;
		} job;
	};
};

struct entry_header {
	/* An enum entry_kind. */
	uint32_t kind;
	uint32_t is_executable;
	uint64_t size;
	/* In nanoseconds since 1970, or 0 to leave it at the present. */
	int64_t modified;
};

struct frame {
	uint16_t version;
	uint8_t type, channel;
	uint32_t size;
	union {
		struct request request;
		struct outcome outcome;
		struct entry_header entry;
		struct terminal_size terminal;
		uint64_t amount;
		/* A negative errno or 0, and for a REQUEST_PUT the number of the entry at fault. */
		struct {
			int32_t error;
			uint32_t entry;
			/* When changes were looked for, in nanoseconds since 1970. */
			int64_t moment;
		} done;
	};
};

/*
 * Reads the header at the start of `bytes`. Returns the size of the whole frame, 0 if there is not
 * all of it yet, or -EPROTO.
 */
int frame_parse(const char *bytes, size_t size, struct frame *frame);
/* Appends a frame, with `frame.size` bytes. */
void frame_add(struct buffer *out, struct frame frame, const void *bytes);

/* Checks that frames are an answer to the request, within every bound. Starts as `{request}`. */
struct answer {
	struct request request;
	bool has_outcome, is_in_file, is_done;
	size_t entries;
	/* Of all the files so far, and what is still to come of the last. */
	uint64_t total_size, file_left;
};

bool answer_accepts(struct answer *answer, const struct frame *frame, const char *bytes);
