/*
 * What runcage says to the init of a session. The init holds both ends of a socket pair, and a
 * caller takes one with pidfd_getfd(): it has no name that the workload could reach, and nothing
 * outside that CRIU could not save. All that runs in a session is the init's descendant, for the
 * same reason.
 *
 * Each request brings a socket of its own for the answer. A caller that shuts it, or dies, ends the
 * work. The answer is one byte, an enum session_answer, or else an init_report on how the command
 * or the interpreter has ended.
 */
#pragma once

#include "sandbox/guest/protocol.h"

#define SESSION_DOOR_FD 3
#define SESSION_PROTOCOL_VERSION 1
#define SESSION_INTERPRETER "python3"
/* A cell that is still running this long after its first interrupt loses its interpreter. */
#define SESSION_GRACE_MS 2000

enum session_request_kind {
	/* Runs a command. The text holds its arguments, each ended by a NUL. */
	REQUEST_EXEC,
	/* Starts the interpreter. The text is its driver, and becomes its standard input. */
	REQUEST_START,
	/* Passes all the descriptors but the answer's to the driver. */
	REQUEST_EVAL,
	/* Brings pipes that a process in the background still writes to, for the init to empty. */
	REQUEST_DISCARD,
	/* Kills every process but the init. */
	REQUEST_PURGE,
};

struct session_request {
	uint32_t version;
	uint32_t kind;
};

/* The descriptors of the first three requests. Only REQUEST_EVAL has the last. */
enum session_slot {
	SLOT_ANSWER,
	SLOT_STDIN,
	SLOT_STDOUT,
	SLOT_STDERR,
	SLOT_TEXT,
	SLOT_REPLY,
	SLOTS,
};

enum session_answer {
	ANSWER_DONE = 1,
	/* The cell of a caller that has died is still being interrupted. */
	ANSWER_BUSY,
	ANSWER_NO_INTERPRETER,
	ANSWER_NOT_UNDERSTOOD,
	/* Never sent: what an init_report, or no answer at all, comes to. */
	ANSWER_ENDED,
};
