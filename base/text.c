#include "base/text.h"

#include <ctype.h>
#include <stdio.h>
#include <sys/param.h>

#define LONGEST_WORD 64

size_t utf8_decode(const char *bytes, size_t size, uint32_t *code_point)
{
	static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
	const unsigned char *in = (const unsigned char *)bytes;

	if (size == 0)
		return 0;
	*code_point = in[0];
	if (in[0] < 0x80)
		return 1;
	size_t length = in[0] >= 0xf0 ? 4 : in[0] >= 0xe0 ? 3 : 2;
	if (in[0] < 0xc0 || in[0] > 0xf4 || length > size)
		return 0;
	uint32_t value = in[0] & (0x7f >> length);
	for (size_t i = 1; i < length; i++) {
		if ((in[i] & 0xc0) != 0x80)
			return 0;
		value = value << 6 | (in[i] & 0x3f);
	}
	if (value < smallest[length] || value > 0x10ffff || (value >= 0xd800 && value <= 0xdfff))
		return 0;
	*code_point = value;
	return length;
}

size_t utf8_unfinished(const char *bytes, size_t size)
{
	for (size_t back = 1; back <= 3 && back <= size; back++) {
		unsigned char byte = bytes[size - back];
		if ((byte & 0xc0) != 0x80)
			return byte >= (back == 1 ? 0xc0 : back == 2 ? 0xe0 : 0xf0) ? back : 0;
	}
	return 0;
}

bool text_is_utf8(const char *text)
{
	uint32_t ignored;

	for (size_t length; *text; text += length)
		if (!(length = utf8_decode(text, strnlen(text, 4), &ignored)))
			return false;
	return true;
}

bool is_control_character(uint32_t code_point)
{
	bool reorders_or_breaks = (code_point >= 0x2028 && code_point <= 0x202e) ||
				  (code_point >= 0x2066 && code_point <= 0x2069);

	return code_point < 0x20 || (code_point >= 0x7f && code_point < 0xa0) || reorders_or_breaks;
}

char *text_printable(char *out, size_t size, const char *text)
{
	size_t left = strlen(text), used = 0;

	while (left > 0) {
		uint32_t code_point;
		size_t length = utf8_decode(text, left, &code_point);
		bool plain = length > 0 && !is_control_character(code_point);
		size_t width = plain ? length : 4;

		if (used + width >= size)
			break;
		if (plain) {
			memcpy(out + used, text, length);
		} else {
			snprintf(out + used, size - used, "\\x%02x", (unsigned char)*text);
			length = 1;
		}
		used += width;
		text += length;
		left -= length;
	}
	out[used] = '\0';
	return out;
}

size_t text_distance(const char *one, const char *other)
{
	size_t row[LONGEST_WORD + 1], width = strnlen(other, LONGEST_WORD);

	for (size_t j = 0; j <= width; j++)
		row[j] = j;
	for (size_t i = 0; i < LONGEST_WORD && one[i]; i++) {
		size_t diagonal = row[0]++;
		for (size_t j = 1; j <= width; j++) {
			bool same = tolower((unsigned char)one[i]) ==
				    tolower((unsigned char)other[j - 1]);
			size_t best = MIN(diagonal + !same, MIN(row[j], row[j - 1]) + 1);
			diagonal = row[j];
			row[j] = best;
		}
	}
	return row[width];
}

uint64_t text_hash(const void *bytes, size_t size)
{
	uint64_t hash = 0xcbf29ce484222325;

	for (size_t i = 0; i < size; i++)
		hash = (hash ^ ((const unsigned char *)bytes)[i]) * 0x100000001b3;
	return hash;
}
