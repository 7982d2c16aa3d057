/* Not yajl's generator, which passes on invalid UTF-8 and the controls above ASCII. */
#include "base/file.h"
#include "base/json.h"
#include "base/text.h"

static void write_escape(struct buffer *out, uint32_t code_point)
{
	static const char special[] = "\"\\\n\r\t", letters[] = "\"\\nrt";
	const char *at = code_point && code_point < 0x80 ? strchr(special, (int)code_point) : NULL;

	if (at)
		buffer_add(out, (char[]){'\\', letters[at - special]}, 2);
	else
		buffer_printf(out, "\\u%04x", code_point);
}

static void write_string(struct buffer *out, const char *text, size_t size)
{
	size_t written = 0;

	buffer_add(out, "\"", 1);
	for (size_t at = 0, length; at < size; at += length) {
		uint32_t code_point = (unsigned char)text[at];
		bool simple = code_point >= ' ' && code_point <= '~';
		length = simple ? 1 : utf8_decode(text + at, size - at, &code_point);
		if (simple ? code_point != '"' && code_point != '\\'
			   : length && !is_control_character(code_point))
			continue;
		buffer_add(out, text + written, at - written);
		if (length) {
			write_escape(out, code_point);
		} else {
			buffer_add_text(out, "\xef\xbf\xbd");
			length = 1;
		}
		written = at + length;
	}
	if (size > written)
		buffer_add(out, text + written, size - written);
	buffer_add(out, "\"", 1);
}

static void start_line(struct buffer *out, enum json_layout layout, int depth)
{
	if (layout == JSON_INDENTED)
		buffer_printf(out, "\n%*s", 2 * depth, "");
}

static void write_value(struct buffer *out, const struct json *value, enum json_layout layout,
			int depth)
{
	bool object = value->type == JSON_OBJECT;

	if (value->type == JSON_STRING) {
		write_string(out, value->text, value->size);
		return;
	}
	if (!object && value->type != JSON_ARRAY) {
		buffer_add_text(out, value->type == JSON_NULL ? "null" : value->text);
		return;
	}
	buffer_add(out, object ? "{" : "[", 1);
	json_for_each(item, value) {
		start_line(out, layout, depth + 1);
		if (object) {
			write_string(out, item->key, strlen(item->key));
			buffer_add_text(out, layout == JSON_INDENTED ? ": " : ":");
		}
		write_value(out, item, layout, depth + 1);
		if (item->next)
			buffer_add(out, ",", 1);
		else
			start_line(out, layout, depth);
	}
	buffer_add(out, object ? "}" : "]", 1);
}

void json_write(const struct json *value, enum json_layout layout, struct buffer *out)
{
	write_value(out, value, layout, 0);
	buffer_add(out, "\n", 1);
}

int json_write_fd(const struct json *value, enum json_layout layout, int fd)
{
	auto_buffer struct buffer text = {};

	json_write(value, layout, &text);
	return write_all(fd, text.bytes, text.size);
}

static size_t count_values(const struct json *value)
{
	size_t count = 1;

	json_for_each(item, value)
		count += count_values(item);
	return count;
}

int json_write_file(const struct json *value, int dir, const char *path)
{
	auto_buffer struct buffer text = {};

	json_write(value, JSON_COMPACT, &text);
	/* Escapes and defaults can make more of a config than was read. */
	if (text.size > JSON_MAX_BYTES || count_values(value) > JSON_MAX_VALUES)
		return -EFBIG;
	return replace_file_at(dir, path, text.bytes, text.size, 0600);
}
