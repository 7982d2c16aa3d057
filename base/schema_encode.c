#include <string.h>

#include "base/schema_layout.h"

static bool is_blank(const struct schema *schema, const char *in)
{
	switch (schema->kind) {
	case SCHEMA_KIND_OPTIONAL:
		return !*(const bool *)in;
	case SCHEMA_KIND_ARRAY:
	case SCHEMA_KIND_MAP:
		return ((const any_array *)in)->count == 0;
	case SCHEMA_KIND_STRUCT:
		for (const struct schema_field *field = schema->fields; field->name; field++)
			if (!is_blank(field->schema, in + field->offset))
				return false;
		return true;
	default:
		return in[0] == 0 && memcmp(in, in + 1, schema->size - 1) == 0;
	}
}

static struct json *encode_integer(struct arena *arena, const struct schema *schema, const void *in)
{
	unsigned unused_bits = 64 - 8 * schema->size;
	uint64_t number = 0;

	memcpy(&number, in, schema->size);
	if (schema->min >= 0)
		return json_add_unsigned(arena, NULL, NULL, number);
	return json_add_signed(arena, NULL, NULL, (int64_t)(number << unused_bits) >> unused_bits);
}

static struct json *encode_struct(struct arena *arena, const struct schema *schema, const char *in)
{
	struct json *object = json_add(arena, NULL, NULL, JSON_OBJECT);

	for (const struct schema_field *field = schema->fields; field->name; field++) {
		const char *member = in + field->offset;
		if (field->flags & (SCHEMA_REQUIRED | SCHEMA_ALWAYS) ||
		    !is_blank(field->schema, member))
			json_attach(object, field->name,
				    schema_encode(arena, field->schema, member));
	}
	return object;
}

static struct json *encode_items(struct arena *arena, const struct schema *schema,
				 const any_array *in)
{
	bool map = schema->kind == SCHEMA_KIND_MAP;
	struct json *parent = json_add(arena, NULL, NULL, map ? JSON_OBJECT : JSON_ARRAY);

	for (size_t i = 0; i < in->count; i++) {
		const char *slot = in->items + i * item_size(schema);
		json_attach(parent, map ? *(const char *const *)slot : NULL,
			    schema_encode(arena, schema->inner, slot + map * VALUE_OFFSET));
	}
	return parent;
}

struct json *schema_encode(struct arena *arena, const struct schema *schema, const void *in)
{
	switch (schema->kind) {
	case SCHEMA_KIND_BOOL:
		return json_add_bool(arena, NULL, NULL, *(const bool *)in);
	case SCHEMA_KIND_INTEGER:
		return encode_integer(arena, schema, in);
	case SCHEMA_KIND_STRING:
		return json_add_text(arena, NULL, NULL, *(const char *const *)in);
	case SCHEMA_KIND_ENUM:
		return json_add_text(arena, NULL, NULL, schema->names[*(const int *)in]);
	case SCHEMA_KIND_STRUCT:
		return encode_struct(arena, schema, in);
	case SCHEMA_KIND_ARRAY:
	case SCHEMA_KIND_MAP:
		return encode_items(arena, schema, in);
	case SCHEMA_KIND_CUSTOM:
		return schema->encode(arena, in);
	case SCHEMA_KIND_POINTER:
	case SCHEMA_KIND_OPTIONAL:
		break;
	}
	if (is_blank(schema, in))
		return json_add(arena, NULL, NULL, JSON_NULL);
	return schema_encode(arena, schema->inner,
			     schema->kind == SCHEMA_KIND_POINTER ? *(const char *const *)in
								 : (const char *)in + VALUE_OFFSET);
}
