/* Reads the HTTP/1 response of a sandbox's server, or of another replica (RFC 9112). Pure. */
#pragma once

#include <stdint.h>

#include "base/arena.h"
#include "base/buffer.h"

#define RESPONSE_HEAD_MAX_BYTES 32768

struct response {
	/* 0 until the head has been read. */
	unsigned status;
	string_map fields;
	enum {
		BODY_TO_END,
		BODY_SIZED,
		BODY_CHUNK,
		BODY_CHUNK_SIZE,
		BODY_OVER
	} stage;
	/* Of the body or the chunk. */
	uint64_t left;
	/* Then the end of its line comes before the next size. */
	bool has_had_chunk;
};

/* Takes the head from `in`. Returns 1, 0 if it is not all there, or -EPROTO. */
int response_read_head(struct arena *arena, struct buffer *in, struct response *response);
/* Moves up to `size` bytes of the body from `in`. Returns how many, or -EPROTO. */
int response_read_body(struct response *response, struct buffer *in, char *out, size_t size);

/* Whether it can be written into a head as it is. */
bool field_is_plain(const char *name, const char *value);
