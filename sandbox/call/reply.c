#include "sandbox/call/reply.h"

#include <endian.h>
#include <stdint.h>
#include <string.h>

#define ABSENT UINT32_MAX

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
	struct reply_text rest = {bytes, size};
	struct reply found = {};
	uint32_t number;

	*reply = found;
	if (!take_number(&rest, &number) || number != REPLY_VERSION)
		return false;
	for (int field = 0; field < REPLY_FIELDS; field++)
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
