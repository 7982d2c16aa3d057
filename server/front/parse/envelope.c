#include "server/front/parse/envelope.h"

#include <endian.h>
#include <nettle/base64.h>
#include <string.h>

#define HEAD_BYTES 5

int envelope_take(struct arena *arena, struct buffer *in, size_t limit, struct json **message,
		  struct error *err)
{
	uint32_t size;

	*message = NULL;
	if (in->size < HEAD_BYTES)
		return 0;
	memcpy(&size, in->bytes + 1, sizeof(size));
	size = be32toh(size);
	if (*in->bytes)
		return refuse(err, "the message is compressed, or has no envelope");
	if (size > limit)
		return fail_saying(err, -EFBIG, "the message is larger than %zu bytes", limit);
	if (size > in->size - HEAD_BYTES)
		return 0;
	int result = json_parse(arena, "the message", in->bytes + HEAD_BYTES, size, message, err);
	buffer_consume(in, HEAD_BYTES + size);
	return result;
}

void envelope_add(struct buffer *out, int flag, const struct json *message)
{
	const size_t start = out->size;

	buffer_add(out, (char[HEAD_BYTES]){(char)flag}, HEAD_BYTES);
	json_write(message, JSON_COMPACT, out);
	const uint32_t size = htobe32(out->size - start - HEAD_BYTES);
	memcpy(out->bytes + start + 1, &size, sizeof(size));
}

struct json *json_add_base64(struct arena *arena, struct json *parent, const char *key,
			     const char *bytes, size_t size)
{
	const size_t length = BASE64_ENCODE_RAW_LENGTH(size);
	struct json *value = json_add(arena, parent, key, JSON_VERBATIM);
	char *text = arena_alloc(arena, length + 3, 1);

	text[0] = text[length + 1] = '"';
	base64_encode_raw(text + 1, size, (const uint8_t *)bytes);
	value->text = text;
	return value;
}

bool base64_read(const char *text, struct buffer *bytes)
{
	const size_t length = strcspn(text, "=");
	size_t size = BASE64_DECODE_LENGTH(length);
	struct base64_decode_ctx context;

	(strpbrk(text, "-_") ? base64url_decode_init : base64_decode_init)(&context);
	uint8_t *room = (uint8_t *)buffer_reserve(bytes, size);
	/* A last letter on its own has too few bits for a byte. */
	bool is_valid = base64_decode_update(&context, &size, room, length, text) &&
			context.bits < 6 && !text[length + strspn(text + length, "=")];
	buffer_commit(bytes, is_valid ? size : 0);
	return is_valid;
}
