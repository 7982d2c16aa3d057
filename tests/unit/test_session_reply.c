#include <stdlib.h>

#include "sandbox/call/reply.h"
#include "tests/unit/unit.h"

#define FIRST "\1\0\0\0"
#define NONE "\xff\xff\xff\xff"
#define PARSES(text, limit) reply_parse(text, sizeof(text) - 1, limit, &reply)

static const char failure[] = FIRST NONE "\1\0\0\0T\0\0\0\0\3\0\0\0x\0y";

TEST(reply_has_a_result_or_an_error)
{
	struct reply reply;

	assert_true(PARSES(FIRST "\2\0\0\0hi" NONE NONE NONE, 2));
	assert_memory_equal(reply.of[REPLY_RESULT].bytes, "hi", 2);
	assert_null(reply.of[REPLY_ERROR_TYPE].bytes);
	assert_true(PARSES(failure, 3));
	assert_null(reply.of[REPLY_RESULT].bytes);
	assert_non_null(reply.of[REPLY_ERROR_MESSAGE].bytes);
	assert_int_equal(reply.of[REPLY_TRACEBACK].size, 3);
}

TEST(reply_that_is_malformed_is_empty)
{
	struct reply reply;

	assert_false(PARSES(failure, 2));
	assert_null(reply.of[REPLY_ERROR_TYPE].bytes);
	assert_false(PARSES("\2\0\0\0" NONE NONE NONE NONE, 9));
	assert_true(PARSES("\2\0\0\0" NONE NONE NONE NONE NONE NONE, 9));
	assert_true(PARSES("\3\0\0\0" NONE NONE NONE NONE NONE NONE NONE, 9));
	assert_false(PARSES("\4\0\0\0" NONE NONE NONE NONE NONE NONE NONE, 9));
	assert_false(PARSES(FIRST NONE NONE NONE NONE "more", 9));
	assert_false(PARSES(FIRST NONE "\0\0\0\0" NONE NONE, 9));
	assert_false(PARSES(FIRST "\xfe\xff\xff\xff" NONE NONE NONE, SIZE_MAX));
	for (size_t size = 0; size < sizeof(failure) - 1; size++)
		assert_false(reply_parse(failure, size, 9, &reply));
}

/* On the heap, where the sanitizer sees a read beyond the end. */
TEST(reply_stays_within_its_bytes_whichever_is_changed)
{
	const size_t size = sizeof(failure) - 1;
	char *bytes = malloc(size);
	struct reply reply;

	for (size_t change = 0; bytes && change < size * 256; change++) {
		memcpy(bytes, failure, size);
		bytes[change / 256] = (char)change;
		reply_parse(bytes, size, SIZE_MAX, &reply);
		for_each_in_array(field, reply.of)
			assert_true(!field->bytes || (field->bytes >= bytes &&
						      field->bytes + field->size <= bytes + size));
	}
	free(bytes);
}
