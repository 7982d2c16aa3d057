/* What reads the workload's bytes: DNS queries, TLS hellos and HTTP requests. */
#include <stdlib.h>

#include "base/text.h"
#include "runtime/monitor/egress/dns_message.h"
#include "runtime/monitor/egress/inspection.h"
#include "tests/unit/unit.h"

#define GOOD "GET / HTTP/1.1\r\nHost: a.test\r\n\r\n"
#define BAD "GET / HTTP/1.1\r\nHost: b.test\r\n\r\n"
#define POST "POST / HTTP/1.1\r\nHost: a.test\r\n"
#define CHUNKED POST "Transfer-Encoding: chunked\r\n\r\n"
#define UPGRADE POST "Upgrade: websocket\r\n\r\n"

static const char query[] = "\x12\x34\1\0\0\1\0\0\0\0\0\0\1a\4test\0\0\1\0\1";

static const struct {
	const char *text;
	/* A word of the refusal, or NULL. */
	const char *refusal;
} streams[] = {
	{GOOD GOOD},
	{"GET / HTTP/1.0\n\n"},
	{"GET http://A.test:80/x HTTP/1.1\r\nhost:\tA.TEST.:80 \r\n\r\n"},
	{POST "Content-Length: 32\r\n\r\n" BAD GOOD},
	{CHUNKED "20;x=y\r\n" BAD "\r\n0\r\nSum: 1\r\n\r\n" GOOD},
	{UPGRADE "\x81\x05hello"},
	{"SSH-2.0-client\r\n\x01\x02"},
	{"EHLO b.test\r\n"},
	{"OPTIONS rtsp://b.test/ RTSP/1.0\r\nCSeq: 1\r\n\r\n"},
	{"001agit-upload-pack /http/a\n"},
	{"\x16\x01\x01\x01\x01\x02 is a length"},
	{CHUNKED "1 ;x\r\nx\r\n0\r\n\r\n"},
	{BAD, "differs"},
	{"A-METHOD-THAT-IS-LONGER-THAN-ANY-IN-USE-" BAD, "differs"},
	{GOOD BAD, "differs"},
	{"\r\n " BAD, "differs"},
	{"get\t/  http/1.1\nHOST:b.test\n\n", "differs"},
	{"GET http://b.test/ HTTP/1.1\r\nHost: a.test\r\n\r\n", "differs"},
	{"GET http://a.test@b.test/ HTTP/1.1\r\n\r\n", "differs"},
	{"CONNECT b.test:443 HTTP/1.1\r\nHost: a.test\r\n\r\n", "differs"},
	{POST "Content-Length: 1\r\n\r\nx" BAD, "differs"},
	{CHUNKED "0\r\n\r\n" BAD, "differs"},
	{UPGRADE BAD, "differs"},
	{"GET http://a.test:80@b.test/ HTTP/1.1\r\n\r\n", "malformed"},
	{POST "Host: b.test\r\n\r\n", "malformed"},
	{POST "Host : b.test\r\n\r\n", "malformed"},
	{POST "X: y\r\n Host: b.test\r\n\r\n", "malformed"},
	{POST "X: y\rHost: b.test\r\n\r\n", "malformed"},
	{POST "Content-Length: 1\r\nContent-Length: 2\r\n\r\n", "malformed"},
	{POST "Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n", "malformed"},
	{POST "Content-Length: 18446744073709551617\r\n\r\n", "malformed"},
	{CHUNKED "1\r\nxyz", "malformed"},
	{CHUNKED "1\nx\r\n", "malformed"},
	{CHUNKED " 1\r\nx\r\n", "malformed"},
	{CHUNKED "1 1\r\nx\r\n", "malformed"},
	{CHUNKED "0\r\n" BAD, "malformed"},
	{CHUNKED "0\r\nHost: b.test\r\n\r\n", "malformed"},
	{CHUNKED "0\r\n\n", "malformed"},
	{"POST / HTTP/1.0\r\nTransfer-Encoding: chunked\r\n\r\n", "malformed"},
	{POST "X: y\nContent-Length: 32\r\n\r\n" BAD, "malformed"},
	{"GET http://b.test/\r\n", "malformed"},
	{"GET /\r\nHost: b.test\r\n\r\n", "malformed"},
	{"get / HTTP/1.1 x\r\nHost: b.test\r\n\r\n", "malformed"},
	{"GET / HTTP/1.1\r\r\n\r\n", "malformed"},
	{"GET / HTTP/1.10\r\n\r\n", "malformed"},
	{GOOD "\x01", "malformed"},
	{"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", "malformed"},
};

/* Gives it the bytes `step` at a time, each time in a block of their exact size. */
static size_t feed(struct inspection *inspection, const char *bytes, size_t size, size_t step)
{
	size_t passed = 0;

	*inspection = (struct inspection){.host = "a.test"};
	for (size_t end = 0; end < size && !inspection->refusal;) {
		end = end + step < size ? end + step : size;
		char *copy = memcpy(malloc(end - passed), bytes + passed, end - passed);
		passed += inspect(inspection, copy, end - passed);
		free(copy);
	}
	return passed;
}

TEST(egress_judges_http_however_it_is_cut_up)
{
	struct inspection inspection;

	for_each_in_array(stream, streams) {
		size_t size = strlen(stream->text);

		for (size_t step = 1; step <= size; step++) {
			size_t passed = feed(&inspection, stream->text, size, step);
			const char *refusal = inspection.refusal;

			if (stream->refusal ? !refusal || !strstr(refusal, stream->refusal) ||
						      passed == size
					    : refusal || passed != size)
				fail_msg("%s: %s", stream->text, refusal ? refusal : "not refused");
		}
	}
}

TEST(egress_lets_an_unfinished_line_out_but_no_unfinished_head)
{
	static const char *const held[] = {POST, "GET http://b.test/", "get / HTTP/1.1\rHost: b"};
	struct inspection inspection;

	assert_int_equal(feed(&inspection, "ping", 4, 4), 0);
	assert_true(inspection.undecided);
	for_each_in_array(text, held) {
		assert_int_equal(feed(&inspection, *text, strlen(*text), 100), 0);
		assert_false(inspection.undecided);
	}
}

TEST(egress_lets_an_endless_word_out_and_judges_what_follows)
{
	struct inspection inspection;
	size_t size = 3 * (size_t)HEAD_MAX_BYTES;
	char *text = arena_printf(arena, "%0*d" BAD, (int)size, 0);

	feed(&inspection, text, size, 4096);
	assert_true(inspection.undecided && !inspection.refusal);
	feed(&inspection, text, strlen(text), strlen(text));
	assert_string_equal(inspection.refusal, "the HTTP host differs");
}

TEST(egress_refuses_an_endless_head)
{
	struct inspection inspection;
	const char *text = arena_printf(arena, POST "X: %*s", HEAD_MAX_BYTES, "y");

	feed(&inspection, text, strlen(text), 4096);
	assert_string_equal(inspection.refusal, "the head is too long");
}

static void add_vector(struct buffer *out, size_t width, const void *bytes, size_t size)
{
	while (width-- > 0)
		buffer_add(out, &(uint8_t){size >> 8 * width}, 1);
	buffer_add(out, bytes, size);
}

/* Puts a type and a length before all that `part` holds. */
static void wrap(struct buffer *part, const char *type, size_t type_size, size_t width)
{
	struct buffer whole = {};

	buffer_add(&whole, type, type_size);
	add_vector(&whole, width, buffer_text(part), part->size);
	buffer_release(part);
	*part = whole;
}

static void make_hello(struct buffer *out, const char *name, int copies, size_t record_size)
{
	static const char start[34 + 1 + 4 + 2] = {3, 3, [36] = 2, 0x13, 1, 1};
	auto_buffer struct buffer extension = {}, hello = {};

	buffer_add_text(&extension, name);
	wrap(&extension, "\0", 1, 2);
	wrap(&extension, "", 0, 2);
	wrap(&extension, "\0\0", 2, 2);
	buffer_add(&hello, "\0\x2b\0\3\2\3\4", 7);
	while (copies-- > 0)
		buffer_add(&hello, extension.bytes, extension.size);
	wrap(&hello, start, sizeof(start), 2);
	wrap(&hello, "\1", 1, 3);
	for (size_t at = 0; at < hello.size; at += record_size) {
		buffer_add(out, "\x16\3\1", 3);
		add_vector(out, 2, hello.bytes + at,
			   hello.size - at < record_size ? hello.size - at : record_size);
	}
}

TEST(egress_judges_a_tls_hello_however_it_is_cut_up)
{
	static const struct {
		const char *name;
		int copies;
		const char *refusal;
	} hellos[] = {
		{"a.test", 1},
		{"A.TEST.", 1},
		{"b.test", 0},
		{"b.test", 1, "the TLS server name differs"},
		{"a.test.b.test", 1, "the TLS server name differs"},
		{"a.test", 2, "the TLS hello is malformed"},
		{"", 1, "the TLS hello is malformed"},
	};
	struct inspection inspection;

	for_each_in_array(hello, hellos)
		for (size_t size = 1; size < 100; size++) {
			auto_buffer struct buffer bytes = {};

			make_hello(&bytes, hello->name, hello->copies, size);
			size_t passed = feed(&inspection, bytes.bytes, bytes.size, 101 - size);
			assert_string_equal(inspection.refusal ?: "", hello->refusal ?: "");
			assert_int_equal(passed, hello->refusal ? 0 : bytes.size);
		}
}

TEST(egress_knows_a_tls_hello_by_more_than_its_first_bytes)
{
	auto_buffer struct buffer hello = {}, warned = {};
	struct inspection inspection;

	make_hello(&hello, "b.test", 1, 1000);
	buffer_add(&warned, "\x15\3\1\0\2\1\x5a", 7);
	buffer_add(&warned, hello.bytes, hello.size);
	for (char major = 0; major < 5; major++) {
		hello.bytes[1] = warned.bytes[1] = major;
		assert_int_equal(feed(&inspection, hello.bytes, hello.size, 1), 0);
		assert_string_equal(inspection.refusal, "the TLS server name differs");
		assert_int_equal(feed(&inspection, warned.bytes, warned.size, 1), 0);
		assert_string_equal(inspection.refusal, "the TLS hello is malformed");
	}
}

TEST(egress_answers_a_dns_query)
{
	static const char reply[] = "\x12\x34\x85\x80\0\1\0\1\0\0\0\0\1a\4test\0\0\1\0\1"
				    "\xc0\x0c\0\1\0\1\0\0\0\5\0\4\x7f\x40\1\2";
	uint8_t message[DNS_MAX_BYTES];
	struct dns_question question;

	memcpy(message, query, sizeof(query));
	for (size_t size = 0; size < sizeof(query) - 1; size++)
		assert_false(dns_parse_query(message, size, &question));
	assert_true(dns_parse_query(message, sizeof(query) - 1, &question));
	assert_string_equal(question.name, "a.test");
	assert_int_equal(dns_make_reply(message, &question, DNS_SUCCESS, 0x7f400102),
			 sizeof(reply) - 1);
	assert_memory_equal(message, reply, sizeof(reply) - 1);
	assert_false(dns_parse_query(message, sizeof(reply) - 1, &question));
}

TEST(egress_complains_of_an_odd_dns_query_but_not_of_a_reply)
{
	uint8_t message[DNS_MAX_BYTES] = "\x12\x34\x01\0\0\2\0\0\0\0\0\1";

	assert_int_equal(dns_make_complaint(message, 11), 0);
	assert_int_equal(dns_make_complaint(message, 40), 12);
	assert_memory_equal(message, "\x12\x34\x81\x81\0\0\0\0\0\0\0\0", 12);
	assert_int_equal(dns_make_complaint(message, 12), 0);
	message[2] = 5 << 3;
	assert_int_equal(dns_make_complaint(message, 12), 12);
	assert_memory_equal(message + 2, "\xa8\x84", 2);
}

TEST(egress_takes_no_dot_in_a_dns_label_for_a_separator)
{
	static const uint8_t dotted[] = "\0\0\0\0\0\1\0\0\0\0\0\0\6a.test\0\0\1\0\1";
	struct dns_question question;

	assert_true(dns_parse_query(dotted, sizeof(dotted) - 1, &question));
	assert_string_equal(question.name, "a?test");
}

static char *mutated(struct arena *arena, const char *bytes, size_t size, unsigned *seed)
{
	char *copy = arena_copy(arena, bytes, size);

	for (int changes = 1 + rand_r(seed) % 3; size > 0 && changes > 0; changes--)
		copy[rand_r(seed) % size] = (char)rand_r(seed);
	return copy;
}

TEST(egress_parsers_survive_damaged_input)
{
	auto_buffer struct buffer hello = {};
	struct inspection inspection;
	struct dns_question question;
	unsigned seed = 1;

	make_hello(&hello, "a.test", 1, 40);
	for (int i = 0; i < 20000; i++) {
		const char *text = streams[i % COUNT_OF(streams)].text;
		size_t size = strlen(text);
		uint8_t message[DNS_MAX_BYTES];

		assert_true(feed(&inspection, mutated(arena, text, size, &seed), size, 17) <= size);
		assert_true(feed(&inspection, mutated(arena, hello.bytes, hello.size, &seed),
				 hello.size, 50) <= hello.size);
		memcpy(message, mutated(arena, query, sizeof(query), &seed), sizeof(query));
		if (dns_parse_query(message, sizeof(query), &question))
			assert_true(dns_make_reply(message, &question, DNS_SUCCESS, 1) <=
				    DNS_MAX_BYTES);
	}
}
