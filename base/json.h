/* JSON as a tree in an arena: read within fixed limits, built, and written. */
#pragma once

#include <stdint.h>

#include "base/arena.h"
#include "base/buffer.h"

#define JSON_MAX_BYTES (16 << 20)
#define JSON_MAX_DEPTH 64
/* Keeps a tree under 64 MiB, where a 16 MiB array of zeros would take 500. */
#define JSON_MAX_VALUES 1000000

enum json_type {
	JSON_NULL,
	JSON_BOOL,
	JSON_NUMBER,
	JSON_STRING,
	JSON_ARRAY,
	JSON_OBJECT,
	/* Only to be written: a value whose `text` is JSON already. */
	JSON_VERBATIM
};

struct json {
	enum json_type type : 8;
	/* Where it starts in the text that was parsed, from 1. */
	unsigned line : 24;
	/* Of `text` in bytes, or the number of items or members. */
	uint32_t size;
	/* Set in a member of an object. */
	const char *key;
	/* A string, or a number or a boolean as it is spelt. */
	const char *text;
	struct json *first, *last, *next;
};

#define json_for_each(item, parent) \
	for (const struct json *item = (parent)->first; item; item = item->next)

/*
 * Takes a byte-order mark. Refuses UTF-16, invalid UTF-8, a NUL in a string, a duplicate key and
 * whatever exceeds the limits above. `name` starts the message.
 */
int json_parse(struct arena *arena, const char *name, const char *text, size_t size,
	       struct json **root, struct error *err);
int json_read_fd(struct arena *arena, const char *name, int fd, struct json **root,
		 struct error *err);
int json_read_file(struct arena *arena, int dir, const char *path, struct json **root,
		   struct error *err);

/* The member with exactly this key, or NULL; also for a NULL `object`. */
struct json *json_get(const struct json *object, const char *key);
/* NULL unless that member is a string. */
const char *json_get_text(const struct json *object, const char *key);

/*
 * Each adds a value to `parent` and returns it. `key` is NULL in an array, and `parent` is NULL
 * for a root. Strings are not copied.
 */
struct json *json_add(struct arena *arena, struct json *parent, const char *key,
		      enum json_type type);
/* A NULL `text` gives null. */
struct json *json_add_text(struct arena *arena, struct json *parent, const char *key,
			   const char *text);
struct json *json_add_bytes(struct arena *arena, struct json *parent, const char *key,
			    const char *bytes, size_t size);
struct json *json_add_bool(struct arena *arena, struct json *parent, const char *key, bool value);
struct json *json_add_signed(struct arena *arena, struct json *parent, const char *key,
			     int64_t value);
struct json *json_add_unsigned(struct arena *arena, struct json *parent, const char *key,
			       uint64_t value);
/* `spelling` must be a valid JSON number. */
struct json *json_add_number(struct arena *arena, struct json *parent, const char *key,
			     const char *spelling);
struct json *json_add_list(struct arena *arena, struct json *parent, const char *key,
			   const string_list *list);
/* Adds a value that has no parent yet. */
struct json *json_attach(struct json *parent, const char *key, struct json *value);

enum json_layout {
	JSON_COMPACT,
	JSON_INDENTED
};

/* Appends the text and a newline. Bytes that are not UTF-8 become U+FFFD; controls are escaped. */
void json_write(const struct json *value, enum json_layout layout, struct buffer *out);
/* These two return 0 or a negative errno. */
int json_write_fd(const struct json *value, enum json_layout layout, int fd);
/* The file is replaced whole, and is its owner's alone. -EFBIG if it could not be read back. */
int json_write_file(const struct json *value, int dir, const char *path);
