#include <inttypes.h>

#include "base/json.h"
#include "base/text.h"

struct json *json_get(const struct json *object, const char *key)
{
	for (struct json *member = object ? object->first : NULL; member; member = member->next)
		if (text_is(member->key, key))
			return member;
	return NULL;
}

const char *json_get_text(const struct json *object, const char *key)
{
	const struct json *member = json_get(object, key);

	return member && member->type == JSON_STRING ? member->text : NULL;
}

struct json *json_attach(struct json *parent, const char *key, struct json *value)
{
	value->key = key;
	if (parent) {
		*(parent->last ? &parent->last->next : &parent->first) = value;
		parent->last = value;
		parent->size++;
	}
	return value;
}

struct json *json_add(struct arena *arena, struct json *parent, const char *key,
		      enum json_type type)
{
	struct json *value = arena_new(arena, struct json);

	value->type = type;
	return json_attach(parent, key, value);
}

static struct json *with_text(struct json *value, const char *text, size_t size)
{
	value->text = text;
	value->size = size;
	return value;
}

struct json *json_add_bytes(struct arena *arena, struct json *parent, const char *key,
			    const char *bytes, size_t size)
{
	return with_text(json_add(arena, parent, key, JSON_STRING), bytes, size);
}

struct json *json_add_text(struct arena *arena, struct json *parent, const char *key,
			   const char *text)
{
	return text ? json_add_bytes(arena, parent, key, text, strlen(text))
		    : json_add(arena, parent, key, JSON_NULL);
}

struct json *json_add_bool(struct arena *arena, struct json *parent, const char *key, bool value)
{
	const char *spelling = value ? "true" : "false";

	return with_text(json_add(arena, parent, key, JSON_BOOL), spelling, strlen(spelling));
}

struct json *json_add_number(struct arena *arena, struct json *parent, const char *key,
			     const char *spelling)
{
	return with_text(json_add(arena, parent, key, JSON_NUMBER), spelling, strlen(spelling));
}

struct json *json_add_signed(struct arena *arena, struct json *parent, const char *key,
			     int64_t value)
{
	return json_add_number(arena, parent, key, arena_printf(arena, "%" PRId64, value));
}

struct json *json_add_unsigned(struct arena *arena, struct json *parent, const char *key,
			       uint64_t value)
{
	return json_add_number(arena, parent, key, arena_printf(arena, "%" PRIu64, value));
}

struct json *json_add_list(struct arena *arena, struct json *parent, const char *key,
			   const string_list *list)
{
	struct json *array = json_add(arena, parent, key, JSON_ARRAY);

	for_each(text, *list)
		json_add_text(arena, array, NULL, *text);
	return array;
}
