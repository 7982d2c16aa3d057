#include "base/buffer.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void buffer_release(struct buffer *buffer)
{
	free(buffer->bytes);
	*buffer = (struct buffer){};
}

char *buffer_reserve(struct buffer *buffer, size_t size)
{
	size_t wanted;

	if (__builtin_add_overflow(buffer->size + 1, size, &wanted) || wanted > (size_t)-1 / 4)
		abort();
	if (!buffer->bytes || wanted > buffer->capacity) {
		buffer->capacity = wanted + buffer->size + 256;
		char *larger = realloc(buffer->bytes, buffer->capacity);
		if (!larger)
			abort();
		buffer->bytes = larger;
		buffer->bytes[buffer->size] = '\0';
	}
	return buffer->bytes + buffer->size;
}

void buffer_commit(struct buffer *buffer, size_t size)
{
	if (size >= buffer->capacity - buffer->size)
		abort();
	buffer->size += size;
	buffer->bytes[buffer->size] = '\0';
}

void buffer_add(struct buffer *buffer, const void *bytes, size_t size)
{
	char *room = buffer_reserve(buffer, size);

	if (size)
		memcpy(room, bytes, size);
	buffer_commit(buffer, size);
}

void buffer_add_text(struct buffer *buffer, const char *text)
{
	buffer_add(buffer, text, strlen(text));
}

void buffer_vprintf(struct buffer *buffer, const char *format, va_list args)
{
	char *text;
	int length = vasprintf(&text, format, args);

	if (length < 0)
		abort();
	buffer_add(buffer, text, length);
	free(text);
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	buffer_vprintf(buffer, format, args);
	va_end(args);
}

void buffer_consume(struct buffer *buffer, size_t size)
{
	if (size > buffer->size)
		abort();
	if (size)
		memmove(buffer->bytes, buffer->bytes + size, buffer->size - size + 1);
	buffer->size -= size;
}
