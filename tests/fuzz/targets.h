/* What the files of targets share. */
#pragma once

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/arena.h"
#include "base/error.h"

#define require(condition) ((condition) ? (void)0 : abort())

struct input {
	struct arena *arena;
	const char *bytes;
	size_t size;
	struct error *err;
};

static inline void require_one_line(int result, const struct error *err)
{
	require(result >= 0 || (err->message[0] && !strpbrk(err->message, "\n\r\x1b")));
}

/* Streams come in pieces whose size the first byte picks. */
static inline size_t piece_at(const struct input *input, size_t at)
{
	return MIN(1 + (size_t)(unsigned char)input->bytes[0], input->size - at);
}

void fuzz_host(const struct input *input);
void fuzz_multipart(const struct input *input);
void fuzz_form(const struct input *input);
void fuzz_response(const struct input *input);
void fuzz_envelope(const struct input *input);
void fuzz_base64(const struct input *input);
void fuzz_packet(const struct input *input);
void fuzz_utf8(const struct input *input);
void fuzz_serial(const struct input *input);
