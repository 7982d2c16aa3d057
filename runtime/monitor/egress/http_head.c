/* Lenient about what counts as HTTP, as servers are, and strict with whatever does. */
#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "runtime/monitor/egress/inspection.h"
#include "spec/injected_headers.h"

/* Of a method that goes on and on, this much is held back: more than any that matters here. */
#define METHOD_TAIL 32
#define BLANKS " \t\r\v\f"

struct reading {
	struct http_head *head;
	bool uses_crlf;
	/* An HTTP/1.0 server passes over Transfer-Encoding (RFC 9112, 6.1). */
	bool knows_chunks;
	unsigned framings;
};

static bool is_among(char letter, const char *set)
{
	return letter && strchr(set, letter);
}

static struct span take(struct span *span, size_t size)
{
	struct span front = {span->bytes, size};

	span->bytes += size;
	span->size -= size;
	return front;
}

static struct span take_until(struct span *span, const char *set)
{
	size_t size = 0;

	while (size < span->size && !is_among(span->bytes[size], set))
		size++;
	return take(span, size);
}

static struct span take_token(struct span *span)
{
	size_t size = 0;

	while (size < span->size && is_token_letter(span->bytes[size]))
		size++;
	return take(span, size);
}

/* Takes a whole line, and gives it without its end. */
static bool take_line(struct span *span, struct span *line)
{
	const char *end = memchr(span->bytes, '\n', span->size);

	if (!end)
		return false;
	*line = take(span, end + 1 - span->bytes);
	line->size -= line->size > 1 && end[-1] == '\r' ? 2 : 1;
	return true;
}

/* For a line from take_line(). */
static bool ended_in_crlf(struct span line)
{
	return line.bytes[line.size] == '\r';
}

static struct span trimmed(struct span span)
{
	while (span.size > 0 && is_among(span.bytes[0], BLANKS))
		take(&span, 1);
	while (span.size > 0 && is_among(span.bytes[span.size - 1], BLANKS))
		span.size--;
	return span;
}

static struct span take_word(struct span *span)
{
	*span = trimmed(*span);
	return take_until(span, BLANKS);
}

static bool starts_with(struct span span, const char *prefix)
{
	return span.size >= strlen(prefix) && strncasecmp(span.bytes, prefix, strlen(prefix)) == 0;
}

static bool is(struct span span, const char *text)
{
	return span.size == strlen(text) && starts_with(span, text);
}

static bool has_control(struct span span)
{
	for (size_t i = 0; i < span.size; i++)
		if (iscntrl((unsigned char)span.bytes[i]) && span.bytes[i] != '\t')
			return true;
	return false;
}

static bool read_number(struct span digits, unsigned base, uint64_t *number)
{
	*number = 0;
	for (size_t i = 0; i < digits.size; i++) {
		int digit = tolower((unsigned char)digits.bytes[i]);

		if (!(base == 16 ? isxdigit(digit) : isdigit(digit)) || *number >> 56)
			return false;
		*number = *number * base + (isdigit(digit) ? digit - '0' : digit - 'a' + 10);
	}
	return digits.size > 0;
}

static bool read_authority(struct span authority, struct named_server *server)
{
	struct span name = take_until(&authority, ":");
	uint64_t port;

	if (server->text[0] || name.size == 0 || name.size >= sizeof(server->text))
		return false;
	memcpy(server->text, name.bytes, name.size);
	if (authority.size <= 1)
		return true;
	take(&authority, 1);
	return read_number(authority, 10, &port);
}

static bool read_target(struct span method, struct span target, struct http_head *head)
{
	if (is(method, "CONNECT")) {
		head->upgrades = true;
		return read_authority(target, &head->target);
	}
	if (starts_with(target, "/") || is(target, "*"))
		return true;
	take_token(&target);
	if (!starts_with(target, "://"))
		return false;
	take(&target, strlen("://"));
	return read_authority(take_until(&target, "/?"), &head->target);
}

/* Servers also take a line with no version (HTTP/0.9), and one with more after the version. */
static bool looks_like_http(struct span method, struct span line)
{
	struct span word = take_word(&line);
	bool in_capitals = true;

	for (size_t i = 0; i < method.size; i++)
		in_capitals &= isupper((unsigned char)method.bytes[i]) != 0;
	if (in_capitals && (starts_with(word, "/") || starts_with(word, "http://") ||
			    starts_with(word, "https://")))
		return true;
	while (word.size > 0 && !starts_with(word, "HTTP/"))
		word = take_word(&line);
	return word.size > 0;
}

static enum head_result read_request_line(struct span *rest, struct reading *reading)
{
	struct span method = take_token(rest), line = *rest;

	if (rest->size == 0) {
		reading->head->size = method.size > METHOD_TAIL ? method.size - METHOD_TAIL : 0;
		return HEAD_UNDECIDED;
	}
	if (method.size == 0 || !is_among(rest->bytes[0], BLANKS))
		return HEAD_OTHER_PROTOCOL;
	bool is_whole = take_line(rest, &line);
	if (!looks_like_http(method, line))
		return is_whole ? HEAD_OTHER_PROTOCOL : HEAD_UNDECIDED;
	if (!is_whole)
		return HEAD_INCOMPLETE;
	if (has_control(line))
		return HEAD_MALFORMED;
	reading->uses_crlf = ended_in_crlf(line);

	struct span target = take_word(&line), version = trimmed(line);
	reading->knows_chunks = is(version, "HTTP/1.1");
	/* HTTP/2 names its server in compressed frames, which are not read here. */
	if (!reading->knows_chunks && !is(version, "HTTP/1.0"))
		return HEAD_MALFORMED;
	return read_target(method, target, reading->head) ? HEAD_COMPLETE : HEAD_MALFORMED;
}

/* Leaves the value in `line`. The name is empty if the line is no field. */
static struct span take_field_name(struct span *line)
{
	struct span name = take_token(line);

	if (!starts_with(*line, ":") || has_control(*line))
		return (struct span){};
	take(line, 1);
	return name;
}

static bool read_field(struct span line, struct reading *reading)
{
	struct http_head *head = reading->head;
	struct span name = take_field_name(&line);
	struct span value = trimmed(line);

	if (is(name, "Host"))
		return read_authority(value, &head->host);
	if (is(name, "Content-Length"))
		return ++reading->framings == 1 && read_number(value, 10, &head->body_size);
	if (is(name, "Transfer-Encoding")) {
		head->chunked = true;
		return ++reading->framings == 1 && reading->knows_chunks && is(value, "chunked");
	}
	head->upgrades |= is(name, "Upgrade");
	head->asks_for_websocket |= is(name, "Upgrade") && is(value, "websocket");
	return name.size > 0;
}

enum head_result http_read_head(const char *bytes, size_t size, struct http_head *head)
{
	struct span rest = {bytes, size}, line;
	struct reading reading = {head};

	*head = (struct http_head){};
	enum head_result result = read_request_line(&rest, &reading);
	if (result != HEAD_COMPLETE)
		return result;
	while (take_line(&rest, &line)) {
		/* A server that wants CRLF may take a bare LF for a space (RFC 9110, 5.5). */
		if (ended_in_crlf(line) != reading.uses_crlf)
			return HEAD_MALFORMED;
		if (line.size == 0) {
			head->size = size - rest.size;
			return HEAD_COMPLETE;
		}
		if (!read_field(line, &reading))
			return HEAD_MALFORMED;
	}
	return HEAD_INCOMPLETE;
}

bool http_take_line(struct span *rest, struct span *line, struct span *name)
{
	if (!take_line(rest, line))
		return false;
	struct span field = *line;
	*name = take_field_name(&field);
	return true;
}

enum head_result http_read_chunk_size(const char *bytes, size_t size, size_t *line_size,
				      uint64_t *chunk_size)
{
	struct span rest = {bytes, size}, line;

	if (!take_line(&rest, &line))
		return HEAD_INCOMPLETE;
	*line_size = size - rest.size;
	if (!ended_in_crlf(line) || has_control(line) ||
	    !read_number(take_until(&line, "; \t"), 16, chunk_size))
		return HEAD_MALFORMED;
	line = trimmed(line);
	return line.size == 0 || starts_with(line, ";") ? HEAD_COMPLETE : HEAD_MALFORMED;
}

enum head_result http_read_trailer(const char *bytes, size_t size, size_t *line_size, bool *is_last)
{
	struct span rest = {bytes, size}, line;

	if (!take_line(&rest, &line))
		return HEAD_INCOMPLETE;
	*line_size = size - rest.size;
	*is_last = line.size == 0;
	if (!ended_in_crlf(line))
		return HEAD_MALFORMED;

	/* Some servers merge trailers into the head, and some read them as the next request. */
	struct span name = take_field_name(&line);
	bool valid = *is_last || (name.size > 0 && !is(name, "Host") &&
				  !is(name, "Content-Length") && !is(name, "Transfer-Encoding"));
	return valid ? HEAD_COMPLETE : HEAD_MALFORMED;
}
