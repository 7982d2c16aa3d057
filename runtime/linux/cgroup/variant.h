/* A D-Bus value, and the text in which an annotation gives one: GVariant's, as in "uint64 5". */
#pragma once

#include <stdint.h>

#include "base/arena.h"

struct variant {
	/* Its D-Bus type, such as "t", "as" or "(ss)". */
	const char *type;
	/* An integer of any width or sign, or a boolean. */
	uint64_t number;
	double real;
	const char *text;
	/* Of an array or a tuple. */
	ARRAY(struct variant) items;
};

/* Takes booleans, numbers, strings, and arrays and tuples of them. */
int variant_parse(struct arena *arena, const char *text, struct variant *value, struct error *err);
