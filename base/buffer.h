/* A growing run of bytes, always followed by a NUL once anything was added. */
#pragma once

#include <stdarg.h>
#include <stddef.h>

#include "base/error.h"

/* Starts zeroed: `auto_buffer struct buffer text = {};` */
struct buffer {
	char *bytes;
	size_t size;
	size_t capacity;
};

void buffer_release(struct buffer *buffer);
#define auto_buffer __attribute__((cleanup(buffer_release)))

/* Returns room for `size` more bytes; buffer_commit() then says how many were used. */
char *buffer_reserve(struct buffer *buffer, size_t size);
void buffer_commit(struct buffer *buffer, size_t size);

void buffer_add(struct buffer *buffer, const void *bytes, size_t size);
void buffer_add_text(struct buffer *buffer, const char *text);
PRINTF_LIKE(2) void buffer_printf(struct buffer *buffer, const char *format, ...);
__attribute__((format(printf, 2, 0))) void buffer_vprintf(struct buffer *buffer, const char *format,
							  va_list args);

/* Drops `size` bytes from the front. */
void buffer_consume(struct buffer *buffer, size_t size);

static inline const char *buffer_text(const struct buffer *buffer)
{
	return buffer->bytes ? buffer->bytes : "";
}
