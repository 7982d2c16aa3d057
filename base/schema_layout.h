/* How the kinds of schema.h lie in memory, for the decoder and the encoder. */
#pragma once

#include "base/schema.h"

typedef ARRAY(char) any_array;

/* Where the value of an OPTIONAL, or of a map's entry, starts. */
#define VALUE_OFFSET 8

static inline size_t item_size(const struct schema *container)
{
	size_t size = container->inner->size;

	return container->kind == SCHEMA_KIND_MAP ? VALUE_OFFSET + (size + 7) / 8 * 8 : size;
}

/* Integers are stored by copying their low bytes. */
_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "x86-64 and arm64 are little-endian");
