/* The frames of a stream in the Connect protocol: a flag, a length, and JSON. Pure. */
#pragma once

#include "base/json.h"

#define ENVELOPE_END 2

/* Takes one from `in`. `message` is NULL if it is not all there. */
int envelope_take(struct arena *arena, struct buffer *in, size_t limit, struct json **message,
		  struct error *err);
void envelope_add(struct buffer *out, int flag, const struct json *message);

/* Bytes in JSON. Either alphabet is read, with or without padding. */
struct json *json_add_base64(struct arena *arena, struct json *parent, const char *key,
			     const char *bytes, size_t size);
bool base64_read(const char *text, struct buffer *bytes);
