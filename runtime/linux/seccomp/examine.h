/* For a process with privileges that needs a verdict on text in which a workload has had a say. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* May change `text`. Returns 0, or an error that says what it has found. */
typedef int examiner(char *text, const void *context, struct error *err);

/*
 * Calls `judge` in a confined child, and returns its verdict with the message made printable, or
 * an error if there is none in time. Empty text is not examined, and gives 0.
 */
int examine_confined(examiner *judge, const struct buffer *text, const void *context,
		     struct error *err);
