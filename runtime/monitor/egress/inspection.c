#include "runtime/monitor/egress/inspection.h"

#include <ctype.h>

#include "base/text.h"

/* Each step returns how many bytes it passed, and 0 if it can go no further. */

static size_t refuse_for(struct inspection *inspection, const char *reason)
{
	inspection->refusal = reason;
	return 0;
}

static bool names_other(struct inspection *inspection, const struct named_server *server)
{
	char name[HOST_NAME_SIZE];

	if (!server->text[0] || (host_name_normalize(server->text, strlen(server->text), name) &&
				 text_is(name, inspection->host)))
		return false;
	inspection->other = *server;
	return true;
}

static size_t pass_request(struct inspection *inspection, const struct http_head *head)
{
	if (names_other(inspection, &head->host) || names_other(inspection, &head->target))
		return refuse_for(inspection, "the HTTP host differs");
	inspection->after_body = head->upgrades ? EXPECT_ANYTHING : EXPECT_REQUEST;
	inspection->stage = head->chunked ? EXPECT_CHUNK_SIZE : inspection->after_body;
	inspection->body_left = head->body_size;
	return head->size;
}

static size_t step_request(struct inspection *inspection, const char *bytes, size_t size)
{
	bool may_be_other = inspection->stage == EXPECT_ANYTHING;
	struct http_head head;

	/* Servers skip these before a request. */
	if (isspace((unsigned char)bytes[0]))
		return 1;
	enum head_result result = http_read_head(bytes, size, &head);
	if (result == HEAD_COMPLETE)
		return pass_request(inspection, &head);
	if (result == HEAD_OTHER_PROTOCOL && may_be_other) {
		inspection->stage = NOT_INSPECTED;
		return size;
	}
	if (result == HEAD_OTHER_PROTOCOL || result == HEAD_MALFORMED)
		return refuse_for(inspection, "the HTTP request is malformed, or is not HTTP/1");
	inspection->undecided = result == HEAD_UNDECIDED && may_be_other;
	return inspection->undecided ? head.size : 0;
}

static size_t step_anything(struct inspection *inspection, const char *bytes, size_t size)
{
	struct named_server server;
	enum head_result result = tls_read_head(bytes, size, &server);

	if (result == HEAD_OTHER_PROTOCOL)
		return step_request(inspection, bytes, size);
	if (result == HEAD_MALFORMED)
		return refuse_for(inspection, "the TLS hello is malformed");
	inspection->undecided = result == HEAD_UNDECIDED;
	if (result != HEAD_COMPLETE)
		return 0;
	if (names_other(inspection, &server))
		return refuse_for(inspection, "the TLS server name differs");
	inspection->stage = NOT_INSPECTED;
	return size;
}

static size_t step_chunk_size(struct inspection *inspection, const char *bytes, size_t size)
{
	size_t line_size;
	uint64_t chunk_size;
	enum head_result result = http_read_chunk_size(bytes, size, &line_size, &chunk_size);

	if (result == HEAD_MALFORMED)
		return refuse_for(inspection, "an HTTP chunk is malformed");
	if (result != HEAD_COMPLETE)
		return 0;
	inspection->body_left = chunk_size;
	inspection->stage = chunk_size > 0 ? EXPECT_CHUNK_END : EXPECT_TRAILER;
	return line_size;
}

static size_t step_chunk_end(struct inspection *inspection, const char *bytes, size_t size)
{
	if (size < 2)
		return 0;
	if (memcmp(bytes, "\r\n", 2) != 0)
		return refuse_for(inspection, "an HTTP chunk is malformed");
	inspection->stage = EXPECT_CHUNK_SIZE;
	return 2;
}

static size_t step_trailer(struct inspection *inspection, const char *bytes, size_t size)
{
	size_t line_size;
	bool is_last;
	enum head_result result = http_read_trailer(bytes, size, &line_size, &is_last);

	if (result == HEAD_MALFORMED)
		return refuse_for(inspection, "an HTTP trailer is malformed");
	if (result != HEAD_COMPLETE)
		return 0;
	if (is_last)
		inspection->stage = inspection->after_body;
	return line_size;
}

static size_t (*const steps[])(struct inspection *, const char *, size_t) = {
	[EXPECT_ANYTHING] = step_anything,     [EXPECT_REQUEST] = step_request,
	[EXPECT_CHUNK_SIZE] = step_chunk_size, [EXPECT_CHUNK_END] = step_chunk_end,
	[EXPECT_TRAILER] = step_trailer,
};

size_t inspect_step(struct inspection *inspection, const char *bytes, size_t size)
{
	inspection->undecided = false;
	if (inspection->stage == NOT_INSPECTED)
		return size;
	if (inspection->body_left > 0) {
		size_t passed = size < inspection->body_left ? size : inspection->body_left;

		inspection->body_left -= passed;
		return passed;
	}

	size_t seen = size < HEAD_MAX_BYTES ? size : HEAD_MAX_BYTES;
	size_t passed = steps[inspection->stage](inspection, bytes, seen);
	if (passed == 0 && seen == HEAD_MAX_BYTES && !inspection->refusal)
		return refuse_for(inspection, "the head is too long");
	return passed;
}

size_t inspect(struct inspection *inspection, const char *bytes, size_t size)
{
	size_t passed = 0;

	for (size_t more = 1; more > 0 && passed < size && !inspection->refusal; passed += more)
		more = inspect_step(inspection, bytes + passed, size - passed);
	return passed;
}
