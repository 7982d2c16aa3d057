#include <inttypes.h>
#include <strings.h>

#include "base/number.h"
#include "base/schema_layout.h"
#include "base/text.h"

/* One step of a JSON path. It is only spelt out when something is wrong. */
struct place {
	const struct place *parent;
	const char *key;
	size_t index;
};

struct decoder {
	struct arena *arena;
	const char *name;
	struct error *err;
};

static int decode(struct decoder *decoder, const struct place *place, const struct schema *schema,
		  const struct json *value, void *out);

static void spell_place(const struct place *place, struct buffer *path)
{
	if (!place)
		return;
	spell_place(place->parent, path);
	if (place->key)
		buffer_printf(path, "%s%.100s", path->size ? "." : "", place->key);
	else
		buffer_printf(path, "[%zu]", place->index);
}

static int locate_failure(struct decoder *decoder, const struct place *place)
{
	auto_buffer struct buffer path = {};

	spell_place(place, &path);
	return fail_within(decoder->err, "%s%s%s", decoder->name, place ? ": " : "",
			   buffer_text(&path));
}

#define refuse_at(decoder, place, ...) \
	((void)refuse((decoder)->err, __VA_ARGS__), locate_failure(decoder, place))

static int decode_integer(struct decoder *decoder, const struct place *place,
			  const struct schema *schema, const char *text, void *out)
{
	int64_t negative = 0;
	uint64_t number = 0;
	int result = text[0] == '-' ? parse_signed(text, schema->min, 0, &negative)
				    : parse_unsigned(text, schema->max, &number);

	if (result == -EINVAL)
		return refuse_at(decoder, place, "expected a whole number, not %.40s", text);
	if (result < 0 || (schema->min > 0 && number < (uint64_t)schema->min))
		return refuse_at(decoder, place,
				 "%.40s is out of range (%" PRId64 " to %" PRIu64 ")", text,
				 schema->min, schema->max);
	number |= (uint64_t)negative;
	memcpy(out, &number, schema->size);
	return 0;
}

static int decode_enum(struct decoder *decoder, const struct place *place,
		       const struct schema *schema, const char *text, int *out)
{
	auto_buffer struct buffer choices = {};

	for (int i = 0; schema->names[i]; i++) {
		if (text_is(schema->names[i], text)) {
			*out = i;
			return 0;
		}
	}
	for (const char *const *name = schema->names; *name; name++)
		if (**name)
			buffer_printf(&choices, "%s%s", choices.size ? ", " : "", *name);
	return refuse_at(decoder, place, "\"%.100s\" is not one of %s", text,
			 buffer_text(&choices));
}

static int refuse_unknown_keys(struct decoder *decoder, const struct place *place,
			       const struct schema *schema, const struct json *object)
{
	json_for_each(member, object) {
		const struct place here = {place, member->key};
		const char *nearest = schema->fields[0].name;

		for (const struct schema_field *field = schema->fields; field->name; field++)
			if (text_distance(member->key, field->name) <
			    text_distance(member->key, nearest))
				nearest = field->name;
		if (strcasecmp(member->key, nearest) != 0)
			return refuse_at(decoder, &here, "unknown key; did you mean \"%s\"?",
					 nearest);
	}
	return 0;
}

static int decode_field(struct decoder *decoder, const struct place *place,
			const struct schema_field *field, const struct json *object, char *out)
{
	const struct place here = {place, field->name};
	const struct json *found = NULL;

	json_for_each(member, object) {
		if (strcasecmp(member->key, field->name) != 0)
			continue;
		if (found)
			return refuse_at(decoder, &here, "duplicate key, as \"%s\" and \"%s\"",
					 found->key, member->key);
		found = member;
	}
	if (found && found->type != JSON_NULL)
		return decode(decoder, &here, field->schema, found, out + field->offset);
	return field->flags & SCHEMA_REQUIRED ? refuse_at(decoder, &here, "is required") : 0;
}

static int decode_struct(struct decoder *decoder, const struct place *place,
			 const struct schema *schema, const struct json *object, char *out)
{
	int result = schema->strict ? refuse_unknown_keys(decoder, place, schema, object) : 0;

	for (const struct schema_field *field = schema->fields; field->name && result == 0; field++)
		result = decode_field(decoder, place, field, object, out);
	return result;
}

static int decode_items(struct decoder *decoder, const struct place *place,
			const struct schema *schema, const struct json *value, any_array *out)
{
	bool map = schema->kind == SCHEMA_KIND_MAP;

	*out = (any_array){arena_alloc(decoder->arena, value->size, item_size(schema)), 0,
			   value->size};
	json_for_each(item, value) {
		const struct place here = {place, item->key, out->count};
		if (map && item->type == JSON_NULL)
			continue;
		char *slot = out->items + out->count++ * item_size(schema);
		if (map)
			*(const char **)slot = item->key;
		int result = decode(decoder, &here, schema->inner, item, slot + map * VALUE_OFFSET);
		if (result < 0)
			return result;
	}
	return 0;
}

static int check_type(struct decoder *decoder, const struct place *place,
		      const struct schema *schema, const struct json *value)
{
	static const char *const type_names[] = {
		[JSON_NULL] = "null",	    [JSON_BOOL] = "true or false",
		[JSON_NUMBER] = "a number", [JSON_STRING] = "a string",
		[JSON_ARRAY] = "an array",  [JSON_OBJECT] = "an object",
	};
	static const enum json_type expected_types[SCHEMA_KIND_CUSTOM + 1] = {
		[SCHEMA_KIND_BOOL] = JSON_BOOL,	    [SCHEMA_KIND_INTEGER] = JSON_NUMBER,
		[SCHEMA_KIND_STRING] = JSON_STRING, [SCHEMA_KIND_ENUM] = JSON_STRING,
		[SCHEMA_KIND_STRUCT] = JSON_OBJECT, [SCHEMA_KIND_ARRAY] = JSON_ARRAY,
		[SCHEMA_KIND_MAP] = JSON_OBJECT,
	};
	enum json_type expected = expected_types[schema->kind];

	if (expected == JSON_NULL || expected == value->type)
		return 0;
	return refuse_at(decoder, place, "expected %s, not %s", type_names[expected],
			 value->type == JSON_BOOL ? value->text : type_names[value->type]);
}

static int decode(struct decoder *decoder, const struct place *place, const struct schema *schema,
		  const struct json *value, void *out)
{
	int result = check_type(decoder, place, schema, value);

	if (result < 0)
		return result;
	switch (schema->kind) {
	case SCHEMA_KIND_BOOL:
		*(bool *)out = text_is(value->text, "true");
		return 0;
	case SCHEMA_KIND_INTEGER:
		return decode_integer(decoder, place, schema, value->text, out);
	case SCHEMA_KIND_STRING:
		*(const char **)out = value->text;
		return 0;
	case SCHEMA_KIND_ENUM:
		return decode_enum(decoder, place, schema, value->text, out);
	case SCHEMA_KIND_STRUCT:
		return decode_struct(decoder, place, schema, value, out);
	case SCHEMA_KIND_POINTER:
		*(void **)out = arena_alloc(decoder->arena, 1, schema->inner->size);
		return decode(decoder, place, schema->inner, value, *(void **)out);
	case SCHEMA_KIND_OPTIONAL:
		*(bool *)out = true;
		return decode(decoder, place, schema->inner, value, (char *)out + VALUE_OFFSET);
	case SCHEMA_KIND_ARRAY:
	case SCHEMA_KIND_MAP:
		return decode_items(decoder, place, schema, value, out);
	case SCHEMA_KIND_CUSTOM:
		break;
	}
	if (schema->decode(decoder->arena, value, out, decoder->err) < 0)
		return locate_failure(decoder, place);
	return 0;
}

int schema_decode(struct arena *arena, const char *name, const struct schema *schema,
		  const struct json *value, void *out, struct error *err)
{
	struct decoder decoder = {arena, name, err};

	return decode(&decoder, NULL, schema, value, out);
}

int schema_read_file(struct arena *arena, int dir, const char *path, const struct schema *schema,
		     void *out, struct error *err)
{
	struct json *root;
	int result = json_read_file(arena, dir, path, &root, err);

	return result < 0 ? result : schema_decode(arena, path, schema, root, out, err);
}
