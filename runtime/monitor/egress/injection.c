/* The headers go only where the server will take them for a head, or it might send them back. */
#include "runtime/monitor/egress/injection.h"

#include <ctype.h>
#include <string.h>

#define WEBSOCKET_MASKED 0x80

/* A server with CGI's variables takes "_" for "-". */
static bool is_named(struct span name, const char *other)
{
	size_t at = 0;

	while (at < name.size && other[at] &&
	       (tolower((unsigned char)name.bytes[at]) == tolower((unsigned char)other[at]) ||
		(strchr("-_", name.bytes[at]) && strchr("-_", other[at]))))
		at++;
	return at == name.size && !other[at];
}

static bool is_injected(const struct injection *injection, struct span name)
{
	for_each(header, *injection->headers)
		if (is_named(name, header->key))
			return true;
	return false;
}

static void add_line(struct buffer *out, struct span line)
{
	buffer_add(out, line.bytes, line.size);
	buffer_add_text(out, "\r\n");
}

static const char *why_not(struct span text, const struct http_head *head)
{
	/* The first two ask for an echo. */
	static const char *const refused[] = {"TRACE", "TRACK", "CONNECT"};
	struct span method = {text.bytes};

	while (!isblank((unsigned char)text.bytes[method.size]))
		method.size++;
	for_each_in_array(word, refused)
		if (is_named(method, *word))
			return "TRACE, TRACK and CONNECT get no injected header";
	return head->host.text[0] ? NULL : "a request with an injected header has to name its host";
}

/* Any upgrade but to a WebSocket is left out, and the server goes on with HTTP/1. */
static void pass_head(const struct injection *injection, struct span text, struct buffer *out)
{
	struct inspection *inspection = injection->inspection;
	struct span line, name;
	struct http_head head;

	http_read_head(text.bytes, text.size, &head);
	if ((inspection->refusal = why_not(text, &head)))
		return;
	http_take_line(&text, &line, &name);
	add_line(out, line);
	while (http_take_line(&text, &line, &name) && line.size)
		if (!is_injected(injection, name) &&
		    (head.asks_for_websocket || !is_named(name, "Upgrade")))
			add_line(out, line);
	for_each(header, *injection->headers)
		buffer_printf(out, "%s: %s\r\n", header->key, header->value);
	buffer_add_text(out, "\r\n");

	inspection->after_body = head.asks_for_websocket ? EXPECT_ANYTHING : EXPECT_REQUEST;
	if (!head.chunked)
		inspection->stage = inspection->after_body;
}

/*
 * Only the answer would say whether the server has switched, so no later request gets a header.
 * A client's frames are masked, and no request looks like that.
 */
static void expect_frames(struct inspection *inspection, const char *bytes)
{
	if (isspace((unsigned char)bytes[0]) || !(bytes[1] & WEBSOCKET_MASKED))
		inspection->refusal = "only frames may follow a request for a WebSocket";
	else
		inspection->stage = NOT_INSPECTED;
}

static size_t step(const struct injection *injection, const char *bytes, size_t size,
		   struct buffer *out)
{
	struct inspection *inspection = injection->inspection;
	enum inspection_stage stage = inspection->body_left ? NOT_INSPECTED : inspection->stage;

	if (stage == EXPECT_ANYTHING && size >= 2)
		expect_frames(inspection, bytes);
	if (stage == EXPECT_ANYTHING && inspection->stage != NOT_INSPECTED)
		return 0;

	struct span passed = {bytes, inspect_step(inspection, bytes, size)}, rest = passed, line,
		    name;
	if (!passed.size || (stage == EXPECT_REQUEST && isspace((unsigned char)bytes[0])))
		return passed.size;
	if (stage == EXPECT_REQUEST)
		pass_head(injection, passed, out);
	else if (stage != EXPECT_TRAILER || !http_take_line(&rest, &line, &name) ||
		 !is_injected(injection, name))
		buffer_add(out, passed.bytes, passed.size);
	return passed.size;
}

size_t inject(const struct injection *injection, const char *bytes, size_t size, struct buffer *out)
{
	size_t passed = 0;

	for (size_t more = 1; more > 0 && passed < size && !injection->inspection->refusal &&
			      out->size < HEAD_MAX_BYTES;
	     passed += more)
		more = step(injection, bytes + passed, size - passed, out);
	return passed;
}
