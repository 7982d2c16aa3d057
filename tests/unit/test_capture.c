#include <stdlib.h>

#include "sandbox/call/capture.h"
#include "sandbox/call/verdict.h"
#include "tests/unit/unit.h"

#define LONGEST 3000

static struct captured capture_in_pieces(struct arena *arena, const char *bytes, size_t size,
					 uint64_t limit, unsigned *seed)
{
	struct capture capture = {.limit = limit};

	for (size_t at = 0, piece; at < size; at += piece) {
		piece = 1 + rand_r(seed) % (size - at);
		capture_add(&capture, bytes + at, piece);
		assert_true(!limit || capture.ready.size + capture.tail.size <= 2 * limit + 1);
	}
	capture_end(&capture);
	auto_buffer struct buffer kept = capture.ready;
	return (struct captured){arena_string(arena, buffer_text(&kept)), kept.size, capture.total};
}

/* The text is the start, perhaps a mark that counts the gap, and the end. */
static void assert_both_ends(const struct captured *kept, const char *bytes, uint64_t limit)
{
	size_t head = limit - limit / 2;
	const char *tail = kept->text + head;

	assert_true(kept->size <= limit);
	assert_memory_equal(kept->text, bytes, head);
	size_t gap = kept->total - limit;
	if (limit >= 192) {
		gap = strtoul(tail + 2, NULL, 10);
		tail = strchr(tail + 1, '\n') + 1;
	}
	assert_string_equal(tail, bytes + head + gap);
}

TEST(capture_keeps_both_ends_however_the_bytes_arrive)
{
	unsigned seed = 1;

	for (int round = 0; round < 2000; round++) {
		size_t size = rand_r(&seed) % (round % 2 ? LONGEST : 8);
		uint64_t limit = round % 3 ? (size_t)rand_r(&seed) % (size + 2) : size;
		char *bytes = arena_alloc(arena, size + 1, 1);
		for (size_t i = 0; i < size; i++)
			bytes[i] = (char)('a' + rand_r(&seed) % 26);

		struct captured kept = capture_in_pieces(arena, bytes, size, limit, &seed);
		assert_int_equal(kept.total, size);
		if (limit && size > limit)
			assert_both_ends(&kept, bytes, limit);
		else
			assert_string_equal(kept.text, bytes);
	}
}
