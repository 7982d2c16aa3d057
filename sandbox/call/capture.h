/* Keeps the start and the end of a stream of any length, in bounded memory. Touches no file. */
#pragma once

#include <stdint.h>

#include "base/arena.h"
#include "base/buffer.h"

/* Starts as `{.limit = N}`; a limit of zero keeps everything. */
struct capture {
	uint64_t limit;
	uint64_t total;
	/* What is sure to be kept. A reader may take bytes from its front at any time. */
	struct buffer ready;
	/* The latest of what came after the start. */
	struct buffer tail;
};

void capture_add(struct capture *capture, const char *bytes, size_t size);

/* Makes the end ready too, after a line that marks any gap. All this together fits the limit. */
void capture_end(struct capture *capture);
