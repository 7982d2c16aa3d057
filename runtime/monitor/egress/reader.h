/* Reads a binary message from the front. A read past the end gives nothing, and sets `overrun`. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct reader {
	const uint8_t *bytes;
	size_t size;
	bool overrun;
};

/* Splits off the next `size` bytes. */
static inline struct reader reader_take(struct reader *reader, size_t size)
{
	struct reader part = {.bytes = reader->bytes, .size = size};

	if (reader->overrun || size > reader->size) {
		*reader = (struct reader){.bytes = reader->bytes, .overrun = true};
		return *reader;
	}
	reader->bytes += size;
	reader->size -= size;
	return part;
}

/* A big-endian number of `width` bytes. */
static inline uint32_t reader_number(struct reader *reader, size_t width)
{
	struct reader part = reader_take(reader, width);
	uint32_t number = 0;

	for (size_t i = 0; i < part.size; i++)
		number = number << 8 | part.bytes[i];
	return number;
}

/* What follows a length of `width` bytes. */
static inline struct reader reader_vector(struct reader *reader, size_t width)
{
	return reader_take(reader, reader_number(reader, width));
}
