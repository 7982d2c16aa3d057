#include "sandbox/call/reply.h"

#include <endian.h>
#include <stdint.h>
#include <string.h>

#include "base/json.h"

#define ABSENT UINT32_MAX
#define MAX_OUTPUTS 10000

size_t reply_max_bytes(size_t limit)
{
	return sizeof(uint32_t) + REPLY_FIELDS * (sizeof(uint32_t) + limit);
}

static bool take(struct reply_text *rest, size_t size, struct reply_text *part)
{
	if (size > rest->size)
		return false;
	*part = (struct reply_text){rest->bytes, size};
	*rest = (struct reply_text){rest->bytes + size, rest->size - size};
	return true;
}

static bool take_number(struct reply_text *rest, uint32_t *number)
{
	struct reply_text part;

	if (!take(rest, sizeof(*number), &part))
		return false;
	memcpy(number, part.bytes, sizeof(*number));
	*number = le32toh(*number);
	return true;
}

bool reply_parse(const char *bytes, size_t size, size_t limit, struct reply *reply)
{
	static const int counts[] = {[1] = REPLY_OUTPUTS, REPLY_COUNT, REPLY_FIELDS};
	struct reply_text rest = {bytes, size};
	struct reply found = {};
	uint32_t number;

	*reply = found;
	if (!take_number(&rest, &number) || number < 1 || number > REPLY_VERSION)
		return false;
	for (int field = 0, count = counts[number]; field < count; field++)
		if (!take_number(&rest, &number) ||
		    (number != ABSENT &&
		     (number > limit || !take(&rest, number, &found.of[field]))))
			return false;

	bool no_error = !found.of[REPLY_ERROR_TYPE].bytes;
	if (rest.size || no_error != !found.of[REPLY_ERROR_MESSAGE].bytes ||
	    no_error != !found.of[REPLY_TRACEBACK].bytes)
		return false;
	*reply = found;
	return true;
}

bool reply_rewrite_outputs(struct reply_text lines, struct buffer *array)
{
	size_t kept = 0, count = 0;

	buffer_add_text(array, "[");
	for (struct reply_text line = {}; lines.size && count < MAX_OUTPUTS; count++) {
		const char *end = memchr(lines.bytes, '\n', lines.size);
		auto_arena struct arena arena = {};
		struct json *output;

		take(&lines, end ? (size_t)(end + 1 - lines.bytes) : lines.size, &line);
		if (json_parse(&arena, "", line.bytes, line.size, &output, &(struct error){}) < 0 ||
		    output->type != JSON_OBJECT)
			continue;
		buffer_add_text(array, kept++ ? "," : "");
		json_write(output, JSON_COMPACT, array);
		array->size--; /* its newline */
	}
	buffer_add_text(array, "]");
	return kept == count && !lines.size;
}
