/* ttrpc's framing: a stream of bytes cut into messages. Pure, so that it can be fuzzed. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/buffer.h"

#define TTRPC_HEADER_SIZE 10
#define TTRPC_MAX_BYTES (4 << 20)

enum ttrpc_type {
	TTRPC_REQUEST = 1,
	TTRPC_RESPONSE = 2,
};

struct ttrpc_frame {
	uint32_t stream;
	uint8_t type;
	/* Such a frame comes without its payload, which the reader skips. */
	bool oversized;
	const uint8_t *payload;
	size_t size;
};

/* Starts zeroed, and is fed through `bytes`. Holds at most one frame and what was fed with its end.
 */
struct ttrpc_reader {
	struct buffer bytes;
	size_t taken;
	size_t to_skip;
};

/* False until more is fed. A payload lasts until the next call on the reader. */
bool ttrpc_reader_next(struct ttrpc_reader *reader, struct ttrpc_frame *frame);

void ttrpc_write(struct buffer *out, const struct ttrpc_frame *frame);
