/* Lenient about what counts as HTTP, as servers are, and strict with whatever does. */
#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "runtime/sandbox/egress/head.h"

#define LONGEST_METHOD 32
#define BLANKS " \t\r\v\f"

struct span {
	const char *bytes;
	size_t size;
};

static bool is_among(char letter, const char *set)
{
	return letter && strchr(set, letter);
}

static bool is_token(char letter)
{
	return isalnum((unsigned char)letter) || is_among(letter, "!#$%&'*+-.^_`|~");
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

	while (size < span->size && is_token(span->bytes[size]))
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

static struct span trimmed(struct span span)
{
	while (span.size > 0 && is_among(span.bytes[0], BLANKS))
		take(&span, 1);
	while (span.size > 0 && is_among(span.bytes[span.size - 1], BLANKS))
		span.size--;
	return span;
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

static enum head_result read_request_line(struct span *rest, struct http_head *head)
{
	struct span method = take_token(rest), line;

	if (method.size > LONGEST_METHOD ||
	    (rest->size > 0 && (method.size == 0 || !is_among(rest->bytes[0], BLANKS))))
		return HEAD_OTHER_PROTOCOL;
	if (!take_line(rest, &line))
		return HEAD_UNDECIDED;

	line = trimmed(line);
	size_t before_version = line.size;
	while (before_version > 0 && !is_among(line.bytes[before_version - 1], BLANKS))
		before_version--;
	struct span target = trimmed(take(&line, before_version));
	if (!starts_with(line, "HTTP/"))
		return HEAD_OTHER_PROTOCOL;
	/* HTTP/2 names its server in compressed frames, which are not read here. */
	if (!starts_with(line, "HTTP/1.") || has_control(target) || has_control(line))
		return HEAD_MALFORMED;
	return read_target(method, target, head) ? HEAD_COMPLETE : HEAD_MALFORMED;
}

static bool read_field(struct span line, struct http_head *head, unsigned *framings)
{
	struct span name = take_token(&line);

	if (name.size == 0 || !starts_with(line, ":") || has_control(line))
		return false;
	take(&line, 1);
	struct span value = trimmed(line);

	if (is(name, "Host"))
		return read_authority(value, &head->host);
	if (is(name, "Content-Length"))
		return ++*framings == 1 && read_number(value, 10, &head->body_size);
	if (is(name, "Transfer-Encoding")) {
		head->chunked = true;
		return ++*framings == 1 && is(value, "chunked");
	}
	head->upgrades |= is(name, "Upgrade");
	return true;
}

enum head_result http_read_head(const char *bytes, size_t size, struct http_head *head)
{
	struct span rest = {bytes, size}, line;
	unsigned framings = 0;

	*head = (struct http_head){};
	enum head_result result = read_request_line(&rest, head);
	if (result != HEAD_COMPLETE)
		return result;
	while (take_line(&rest, &line)) {
		if (line.size == 0) {
			head->size = size - rest.size;
			return HEAD_COMPLETE;
		}
		if (!read_field(line, head, &framings))
			return HEAD_MALFORMED;
	}
	return HEAD_INCOMPLETE;
}

enum head_result http_read_chunk_size(const char *bytes, size_t size, size_t *line_size,
				      uint64_t *chunk_size)
{
	struct span rest = {bytes, size}, line;

	if (!take_line(&rest, &line))
		return HEAD_INCOMPLETE;
	*line_size = size - rest.size;
	bool valid = *line_size == line.size + strlen("\r\n") && !has_control(line) &&
		     read_number(trimmed(take_until(&line, ";")), 16, chunk_size);
	return valid ? HEAD_COMPLETE : HEAD_MALFORMED;
}
