/* Checks that what a guest sends is an answer to its request, within every bound. Pure. */
#pragma once

#include <stdbool.h>

#include "sandbox/stream/frame.h"

/* Starts as `{request}`. */
struct answer {
	struct request request;
	bool has_outcome, is_in_file, is_done;
	size_t entries;
	/* Of all the files so far, and what is still to come of the last. */
	uint64_t total_size, file_left;
};

bool answer_accepts(struct answer *answer, const struct frame *frame, const char *bytes);
