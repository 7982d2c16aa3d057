/*
 * Reads the driver's reply to a cell, which the workload may have written. Pure.
 *
 * All numbers have 32 bits and are little-endian. First comes the version, and then each field as
 * its length and its bytes; a length of all ones stands for a field that is absent.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/buffer.h"

/* Version 1 ends before REPLY_OUTPUTS, and 2 before REPLY_COUNT. */
#define REPLY_VERSION 3

enum reply_field {
	REPLY_RESULT,
	/* These three are all there, or none is. */
	REPLY_ERROR_TYPE,
	REPLY_ERROR_MESSAGE,
	REPLY_TRACEBACK,
	/* What the cell displayed: a JSON object on each line, and from the reader one array. */
	REPLY_OUTPUTS,
	/* Empty, and there if some of that was left out. */
	REPLY_IS_CUT,
	/* How many cells the interpreter has run, in decimal. */
	REPLY_COUNT,
	REPLY_FIELDS,
};

/* Each field points into the reply, or is NULL, and may hold any bytes. */
struct reply {
	struct reply_text {
		const char *bytes;
		size_t size;
	} of[REPLY_FIELDS];
};

/* The size of the longest reply whose fields each fit `limit`. */
size_t reply_max_bytes(size_t limit);

/* Leaves `reply` empty unless all of it is well formed. */
bool reply_parse(const char *bytes, size_t size, size_t limit, struct reply *reply);

/* Writes REPLY_OUTPUTS anew as an array. Returns false if it has left out what is no object. */
bool reply_rewrite_outputs(struct reply_text lines, struct buffer *array);
