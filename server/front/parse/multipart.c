#include "server/front/parse/multipart.h"

#include <string.h>
#include <sys/param.h>

#include "base/text.h"

#define MAX_BOUNDARY_BYTES 70
#define MAX_HEAD_BYTES 16384

/* Of `; NAME=VALUE`, where a value in quotes has the escapes of HTML's forms. False if absent. */
static bool read_parameter(const char *field, const char *name, struct buffer *value)
{
	static const char *const escapes[] = {"\"%22", "\r%0D", "\n%0A", "\\\\\\"};

	for (const char *at = field + strcspn(field, ";\r"); *at == ';'; at += strcspn(at, ";\r")) {
		at += 1 + strspn(at + 1, " \t");
		size_t length = strcspn(at, "=;\r");
		bool is_wanted = length == strlen(name) && strncasecmp(at, name, length) == 0;
		at += length + (at[length] == '=');
		bool is_quoted = *at == '"';
		value->size = 0;
		buffer_add(value, "", 0);
		for (at += is_quoted; *at && !strchr(is_quoted ? "\"\r" : "; \r", *at);) {
			const char *letter = at, *rest = NULL;
			for (size_t i = 0; !rest && i < sizeof(escapes) / sizeof(*escapes); i++)
				if ((rest = text_after(at, escapes[i] + 1)))
					letter = escapes[i];
			buffer_add(value, letter, 1);
			at = rest ?: at + 1;
		}
		if (is_wanted)
			return true;
	}
	return false;
}

int multipart_open(struct multipart *multipart, const char *type, struct error *err)
{
	auto_buffer struct buffer boundary = {};

	if (!read_parameter(type, "boundary", &boundary) || !boundary.size ||
	    boundary.size > MAX_BOUNDARY_BYTES)
		return refuse(err, "Content-Type has no boundary of up to %d bytes",
			      MAX_BOUNDARY_BYTES);
	buffer_printf(&multipart->delimiter, "\r\n--%s", boundary.bytes);
	/* The first boundary needs no line before it. */
	buffer_add_text(&multipart->pending, "\r\n");
	return 0;
}

/* Each step returns how much it has used, or 0 if it needs more. */
static ssize_t step_head(struct multipart *multipart, char *bytes, size_t size, struct error *err)
{
	auto_buffer struct buffer name = {};
	char *end = memmem(bytes, MIN(size, MAX_HEAD_BYTES), "\r\n\r\n", 4);

	if (size >= 2 && memcmp(bytes, "--", 2) == 0) {
		multipart->stage = IN_EPILOGUE;
		return (ssize_t)size;
	}
	if (!end)
		return size < MAX_HEAD_BYTES
			       ? 0
			       : fail_saying(err, -EFBIG, "a part's head is too long");
	*end = '\0';
	/* Content that only starts like the boundary would lose its rest, and a NUL hides a name.
	 */
	const char *after = bytes + strspn(bytes, " \t");
	if (bytes + strlen(bytes) != end || (after != end && !text_after(after, "\r\n")))
		return refuse(err, "a part's head is malformed");
	const char *field = strcasestr(bytes, "\r\nContent-Disposition:");
	bool is_file = field && read_parameter(field + 2, "filename", &name);
	multipart->stage = IN_PART;
	return multipart->begin(multipart->context, is_file ? name.bytes : NULL, err)
		       ?: end + 4 - bytes;
}

static ssize_t step_content(struct multipart *multipart, char *bytes, size_t size,
			    struct error *err)
{
	const struct buffer *delimiter = &multipart->delimiter;
	const char *found = memmem(bytes, size, delimiter->bytes, delimiter->size);
	size_t sure = found ? (size_t)(found - bytes) : size - MIN(size, delimiter->size - 1);
	bool is_part = multipart->stage == IN_PART;

	if (is_part && sure && multipart->take(multipart->context, bytes, sure, err) < 0)
		return err->code;
	if (!found)
		return (ssize_t)sure;
	multipart->stage = AFTER_BOUNDARY;
	return (is_part ? multipart->end(multipart->context, err) : 0)
		       ?: (ssize_t)(sure + delimiter->size);
}

int multipart_feed(struct multipart *multipart, const char *bytes, size_t size, struct error *err)
{
	struct buffer *pending = &multipart->pending;
	ssize_t used = 1;
	size_t at = 0;

	if (multipart->stage == IN_EPILOGUE)
		return 0;
	buffer_add(pending, bytes, size);
	for (; used > 0 && at < pending->size; at += MAX(used, 0))
		used = (multipart->stage == AFTER_BOUNDARY ? step_head : step_content)(
			multipart, pending->bytes + at, pending->size - at, err);
	buffer_consume(pending, at);
	return (int)MIN(used, 0);
}

int multipart_finish(const struct multipart *multipart, struct error *err)
{
	return multipart->stage == IN_EPILOGUE ? 0 : refuse(err, "the multipart body is cut short");
}

void multipart_close(struct multipart *multipart)
{
	buffer_release(&multipart->delimiter);
	buffer_release(&multipart->pending);
}
