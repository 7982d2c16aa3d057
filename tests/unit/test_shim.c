#include "shim/ttrpc.h"
#include "shim/uri.h"
#include "tests/unit/unit.h"

#include <stdlib.h>

static const char two_frames[] = "\0\0\0\3\0\0\1\5\1\0abc"
				 "\0\0\0\0\0\0\0\7\2\0";

TEST(frame_is_written_as_ttrpc_has_it)
{
	auto_buffer struct buffer out = {};

	ttrpc_write(&out,
		    &(struct ttrpc_frame){261, TTRPC_REQUEST, false, (const uint8_t *)"abc", 3});
	ttrpc_write(&out, &(struct ttrpc_frame){7, TTRPC_RESPONSE});
	assert_int_equal(out.size, sizeof(two_frames) - 1);
	assert_memory_equal(out.bytes, two_frames, out.size);
}

TEST(frame_reader_gives_the_same_frames_however_the_bytes_are_cut)
{
	enum {
		COUNT = 200
	};
	auto_buffer struct buffer stream = {};
	uint8_t payload[COUNT * 3];
	struct ttrpc_reader reader = {};
	struct ttrpc_frame frame;
	unsigned seed = 1, seen = 0;

	for (size_t i = 0; i < sizeof(payload); i++)
		payload[i] = rand_r(&seed);
	for (size_t i = 0; i < COUNT; i++)
		ttrpc_write(&stream, &(struct ttrpc_frame){i, i % 3, false, payload + i, i * 2});
	for (size_t at = 0, size; at < stream.size; at += size) {
		size = rand_r(&seed) % (at % 2 ? 12 : 900) % (stream.size - at + 1);
		buffer_add(&reader.bytes, stream.bytes + at, size);
		for (; ttrpc_reader_next(&reader, &frame); seen++) {
			assert_int_equal(frame.stream, seen);
			assert_int_equal(frame.type, seen % 3);
			assert_int_equal(frame.size, seen * 2);
			assert_memory_equal(frame.payload, payload + seen, frame.size);
		}
	}
	assert_int_equal(seen, COUNT);
	assert_null(reader.bytes.bytes);
}

TEST(frame_reader_skips_an_oversized_frame_without_storing_it)
{
	static const char zeros[4096];
	struct ttrpc_reader reader = {};
	struct ttrpc_frame frame;

	buffer_add(&reader.bytes, "\0\x40\0\1\0\0\0\x09\1\0x", TTRPC_HEADER_SIZE + 1);
	assert_true(ttrpc_reader_next(&reader, &frame));
	assert_true(frame.oversized);
	assert_int_equal(frame.stream, 9);
	for (size_t fed = 0; fed < TTRPC_MAX_BYTES; fed += sizeof(zeros)) {
		buffer_add(&reader.bytes, zeros, sizeof(zeros));
		assert_false(ttrpc_reader_next(&reader, &frame));
		assert_int_equal(reader.bytes.size, 0);
	}
	buffer_add(&reader.bytes, two_frames, sizeof(two_frames) - 1);
	assert_true(ttrpc_reader_next(&reader, &frame));
	assert_memory_equal(frame.payload, "abc", 3);
	buffer_release(&reader.bytes);
}

TEST(frame_reader_takes_a_frame_of_the_largest_size)
{
	struct ttrpc_reader reader = {};
	struct ttrpc_frame frame;

	buffer_add(&reader.bytes, "\0\x40\0\0\0\0\0\1\1\0", TTRPC_HEADER_SIZE);
	assert_false(ttrpc_reader_next(&reader, &frame));
	buffer_add(&reader.bytes, arena_alloc(arena, TTRPC_MAX_BYTES, 1), TTRPC_MAX_BYTES);
	assert_true(ttrpc_reader_next(&reader, &frame));
	assert_int_equal(frame.size, TTRPC_MAX_BYTES);
	buffer_release(&reader.bytes);
}

TEST(uri_names_each_kind_of_stream)
{
	static const struct {
		const char *text;
		enum uri_scheme scheme;
		const char *path;
	} cases[] = {
		{"", URI_NONE, ""},
		{"/run/100%/a?b://c", URI_FIFO, "/run/100%/a?b://c"},
		{"fifo:///run/out", URI_FIFO, "/run/out"},
		{"file:///logs/a%20b+c", URI_FILE, "/logs/a b+c"},
		{"binary:///bin/log?a=b", URI_BINARY, "/bin/log"},
	};
	struct uri uri;

	for_each_in_array(wanted, cases) {
		assert_ok(uri_parse(arena, wanted->text, &uri, err));
		assert_int_equal(uri.scheme, wanted->scheme);
		assert_string_equal(uri.path, wanted->path);
	}
}

TEST(uri_query_becomes_arguments)
{
	static const char *const wanted[] = {"--to", "/a b&c", "--flag", "", "x", "=y"};
	struct uri uri;

	assert_ok(uri_parse(arena, "binary:///log?--to=%2Fa+b%26c&&--flag&x==y", &uri, err));
	assert_int_equal(uri.arguments.count, COUNT_OF(wanted));
	for (size_t i = 0; i < COUNT_OF(wanted); i++)
		assert_string_equal(uri.arguments.items[i], wanted[i]);
}

TEST(uri_refuses_what_it_cannot_follow)
{
	static const char *const invalid[] = {"file://host/log", "file:///a%", "file:///a%4",
					      "file:///a%00b", "binary:///a?k=%zz"};
	struct uri uri;

	for_each_in_array(text, invalid)
		assert_refused(uri_parse(arena, *text, &uri, err), "not a valid URI");
	assert_refused(uri_parse(arena, "npipe:///a", &uri, err), "only fifo://");
}
