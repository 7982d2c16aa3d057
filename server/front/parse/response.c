#include "server/front/parse/response.h"

#include <sys/param.h>

#include "base/number.h"
#include "base/text.h"
#include "runtime/monitor/egress/inspection.h"
#include "spec/injected_headers.h"

#define BLANKS " \t"

bool field_is_plain(const char *name, const char *value)
{
	bool is_plain = *name;

	for (; *name; name++)
		is_plain &= is_token_letter(*name);
	for (; *value; value++)
		is_plain &= (unsigned char)*value >= ' ' || *value == '\t';
	return is_plain;
}

static char *take_line(char **rest)
{
	char *line = strsep(rest, "\n") ?: "";
	size_t length = strlen(line);

	while (length && strchr(BLANKS "\r", line[length - 1]))
		line[--length] = '\0';
	return line;
}

static int note_framing(struct response *response, const char *name, const char *value)
{
	uint64_t size;

	if (strcasecmp(name, "Transfer-Encoding") == 0) {
		response->stage = BODY_CHUNK_SIZE;
		return strcasecmp(value, "chunked") == 0 ? 0 : -EPROTO;
	}
	if (strcasecmp(name, "Content-Length") != 0 || response->stage == BODY_CHUNK_SIZE)
		return 0;
	if (parse_unsigned(value, INT64_MAX, &size) < 0 ||
	    (response->stage == BODY_SIZED && size != response->left))
		return -EPROTO;
	response->stage = BODY_SIZED;
	response->left = size;
	return 0;
}

int response_read_head(struct arena *arena, struct buffer *in, struct response *response)
{
	size_t size = 0, most = MIN(in->size, RESPONSE_HEAD_MAX_BYTES);
	uint64_t status;

	for (size_t at = 2; !size && at < most; at++)
		if (in->bytes[at] == '\n' &&
		    in->bytes[at - 1 - (in->bytes[at - 1] == '\r')] == '\n')
			size = at + 1;
	if (!size)
		return in->size < RESPONSE_HEAD_MAX_BYTES ? 0 : -EPROTO;
	char *rest = arena_copy(arena, in->bytes, size);
	bool has_nul = strlen(rest) != size;
	const string_list words = split_words(arena, take_line(&rest));
	buffer_consume(in, size);
	*response = (struct response){};
	if (has_nul || words.count < 2 || !text_after(words.items[0], "HTTP/1.") ||
	    parse_unsigned(words.items[1], 999, &status) < 0 || status < 100)
		return -EPROTO;
	for (char *value; *(value = take_line(&rest));) {
		const char *name = strsep(&value, ":");
		if (!value || !field_is_plain(name, value) ||
		    note_framing(response, name, value += strspn(value, BLANKS)) < 0)
			return -EPROTO;
		*array_push(arena, &response->fields) = (struct string_pair){name, value};
	}
	/* A line of blanks is not the end, and would hide the fields after it. */
	if (!text_is_empty(rest))
		return -EPROTO;
	response->status = status;
	return 1;
}

/* A trailer is not passed on, so the last chunk is the end. */
static int read_chunk_size(struct response *response, struct buffer *in)
{
	const size_t gap = response->has_had_chunk ? 2 : 0;
	const size_t most = MIN(in->size, RESPONSE_HEAD_MAX_BYTES);
	size_t line_size;

	if (most <= gap)
		return 0;
	if (memcmp(in->bytes, "\r\n", gap) != 0)
		return -EPROTO;
	enum head_result result =
		http_read_chunk_size(in->bytes + gap, most - gap, &line_size, &response->left);
	if (result != HEAD_COMPLETE)
		return result == HEAD_INCOMPLETE && most < RESPONSE_HEAD_MAX_BYTES ? 0 : -EPROTO;
	response->has_had_chunk = true;
	buffer_consume(in, gap + line_size);
	response->stage = response->left ? BODY_CHUNK : BODY_OVER;
	return 0;
}

int response_read_body(struct response *response, struct buffer *in, char *out, size_t size)
{
	if (response->stage == BODY_CHUNK_SIZE && read_chunk_size(response, in) < 0)
		return -EPROTO;
	if (response->stage == BODY_CHUNK_SIZE || response->stage == BODY_OVER)
		return 0;
	size = MIN(MIN(size, in->size), response->stage == BODY_TO_END ? SIZE_MAX : response->left);
	memcpy(out, buffer_text(in), size);
	buffer_consume(in, size);
	if (response->stage != BODY_TO_END && !(response->left -= size))
		response->stage = response->stage == BODY_SIZED ? BODY_OVER : BODY_CHUNK_SIZE;
	return (int)size;
}
