/* Tables that describe a C type, from which JSON is read into it and written from it. */
#pragma once

#include "base/json.h"

enum schema_kind {
	SCHEMA_KIND_BOOL,
	SCHEMA_KIND_INTEGER,
	SCHEMA_KIND_STRING,
	SCHEMA_KIND_ENUM,
	SCHEMA_KIND_STRUCT,
	SCHEMA_KIND_POINTER,
	SCHEMA_KIND_OPTIONAL,
	SCHEMA_KIND_ARRAY,
	SCHEMA_KIND_MAP,
	SCHEMA_KIND_CUSTOM,
};

struct schema {
	enum schema_kind kind;
	size_t size;
	/* An integer's range. */
	int64_t min;
	uint64_t max;
	/* An enum's names, by value, ended by NULL. */
	const char *const *names;
	/* A struct's members, ended by one with no name. */
	const struct schema_field *fields;
	/* Whether a struct refuses an unknown key, and suggests the nearest, or ignores it. */
	bool strict;
	/* What a pointer, an OPTIONAL, an ARRAY or a map holds. */
	const struct schema *inner;
	/* For a custom kind. The message need not say where the value is. */
	int (*decode)(struct arena *arena, const struct json *value, void *out, struct error *err);
	struct json *(*encode)(struct arena *arena, const void *in);
};

enum schema_flag {
	/* It must be present, and is always written. */
	SCHEMA_REQUIRED = 1 << 0,
	/* It is written even when it is zero. */
	SCHEMA_ALWAYS = 1 << 1,
};

struct schema_field {
	const char *name;
	size_t offset;
	const struct schema *schema;
	unsigned flags;
};

// clang-format off
#define SCHEMA_FIELD(type, member, name, schema, ...) \
	{name, offsetof(type, member), &(schema), __VA_ARGS__}

#define SCHEMA_INTEGER(type, lowest, highest) \
	{SCHEMA_KIND_INTEGER, sizeof(type), .min = (lowest), .max = (highest)}
#define SCHEMA_ENUM(list) {SCHEMA_KIND_ENUM, sizeof(int), .names = (list)}
#define SCHEMA_STRUCT(type, table) {SCHEMA_KIND_STRUCT, sizeof(type), .fields = (table)}
#define SCHEMA_STRICT_STRUCT(type, table) \
	{SCHEMA_KIND_STRUCT, sizeof(type), .fields = (table), .strict = true}
/* The schema `name` of a struct, for one file. `= {FIELD..., {}};` follows. */
#define STRUCT_SCHEMA(name, type) \
	static const struct schema_field name##_fields[]; \
	static const struct schema name = SCHEMA_STRUCT(type, name##_fields); \
	static const struct schema_field name##_fields[]
#define SCHEMA_POINTER(to) \
	((const struct schema){SCHEMA_KIND_POINTER, sizeof(void *), .inner = &(to)})
/* For an OPTIONAL of at most eight bytes. */
#define SCHEMA_OPTIONAL(of) {SCHEMA_KIND_OPTIONAL, 16, .inner = &(of)}
#define SCHEMA_ARRAY(of) \
	((const struct schema){SCHEMA_KIND_ARRAY, sizeof(string_list), .inner = &(of)})
/* For an ARRAY of struct { const char *key; TYPE value; }, an object in JSON. */
#define SCHEMA_MAP(of) \
	((const struct schema){SCHEMA_KIND_MAP, sizeof(string_list), .inner = &(of)})
#define SCHEMA_CUSTOM(type, from_json, to_json) \
	{SCHEMA_KIND_CUSTOM, sizeof(type), .decode = (from_json), .encode = (to_json)}
// clang-format on

typedef OPTIONAL(bool) optional_bool;
typedef OPTIONAL(int) optional_int;
typedef OPTIONAL(int64_t) optional_i64;
typedef OPTIONAL(uint16_t) optional_u16;
typedef OPTIONAL(uint32_t) optional_u32;
typedef OPTIONAL(uint64_t) optional_u64;

extern const struct schema schema_bool, schema_string, schema_string_list, schema_string_map;
extern const struct schema schema_int, schema_i64, schema_u16, schema_u32, schema_u64;
extern const struct schema schema_optional_bool, schema_optional_int, schema_optional_i64;
extern const struct schema schema_optional_u16, schema_optional_u32, schema_optional_u64;

/*
 * Reads `value` into `out`. A key may be in any letter case; an absent or null one leaves its
 * member as it was. A message starts with `name`, the file's, and the JSON path.
 */
int schema_decode(struct arena *arena, const char *name, const struct schema *schema,
		  const struct json *value, void *out, struct error *err);

int schema_read_file(struct arena *arena, int dir, const char *path, const struct schema *schema,
		     void *out, struct error *err);

/* Leaves out the members that are zero, empty or absent. The tree shares the strings of `in`. */
struct json *schema_encode(struct arena *arena, const struct schema *schema, const void *in);
