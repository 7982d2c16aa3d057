#include <limits.h>

#include "base/schema.h"

const struct schema schema_bool = {SCHEMA_KIND_BOOL, sizeof(bool)};
const struct schema schema_string = {SCHEMA_KIND_STRING, sizeof(char *)};
const struct schema schema_string_list = SCHEMA_ARRAY(schema_string);
const struct schema schema_string_map = SCHEMA_MAP(schema_string);

const struct schema schema_int = SCHEMA_INTEGER(int, INT_MIN, INT_MAX);
const struct schema schema_i64 = SCHEMA_INTEGER(int64_t, INT64_MIN, INT64_MAX);
const struct schema schema_u16 = SCHEMA_INTEGER(uint16_t, 0, UINT16_MAX);
const struct schema schema_u32 = SCHEMA_INTEGER(uint32_t, 0, UINT32_MAX);
const struct schema schema_u64 = SCHEMA_INTEGER(uint64_t, 0, UINT64_MAX);

const struct schema schema_optional_bool = SCHEMA_OPTIONAL(schema_bool);
const struct schema schema_optional_int = SCHEMA_OPTIONAL(schema_int);
const struct schema schema_optional_i64 = SCHEMA_OPTIONAL(schema_i64);
const struct schema schema_optional_u16 = SCHEMA_OPTIONAL(schema_u16);
const struct schema schema_optional_u32 = SCHEMA_OPTIONAL(schema_u32);
const struct schema schema_optional_u64 = SCHEMA_OPTIONAL(schema_u64);
