/* Comparing strings, and keeping somebody else's text harmless. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* NULL equals nothing, so an absent field needs no check of its own. */
static inline bool text_is(const char *text, const char *other)
{
	return text && other && strcmp(text, other) == 0;
}

static inline bool text_is_empty(const char *text)
{
	return !text || !*text;
}

/* What follows `prefix`, or NULL if `text` does not start with it. */
static inline const char *text_after(const char *text, const char *prefix)
{
	size_t length = strlen(prefix);

	return text && strncmp(text, prefix, length) == 0 ? text + length : NULL;
}

/* The length of the UTF-8 sequence at the start of `bytes`, or 0 if there is no valid one. */
size_t utf8_decode(const char *bytes, size_t size, uint32_t *code_point);

/* How many bytes at the end are the start of a character that is not whole yet. */
size_t utf8_unfinished(const char *bytes, size_t size);

bool text_is_utf8(const char *text);

/* Whether a terminal would act on this character instead of showing it. */
bool is_control_character(uint32_t code_point);

/* Copies what fits of `text` as one line of UTF-8, with \xNN for anything else. Returns `out`. */
char *text_printable(char *out, size_t size, const char *text);

/* The number of edits between two short words, whatever their letter case. */
size_t text_distance(const char *one, const char *other);

/* FNV-1a: for names and tables, not for security. */
uint64_t text_hash(const void *bytes, size_t size);
