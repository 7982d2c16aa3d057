/* The amounts in a profile's limits and in the tightening annotations. Zero is no limit. */
#pragma once

#include <stdint.h>

#include "base/error.h"

enum limit_unit {
	LIMIT_BYTES,
	LIMIT_MILLICPUS,
	LIMIT_COUNT,
	LIMIT_MILLISECONDS,
};

/* "0", "-1" and "max" all give zero. */
int limit_parse(enum limit_unit unit, const char *text, uint64_t *amount, struct error *err);

static inline uint64_t limit_tighter(uint64_t one, uint64_t other)
{
	return one == 0 || (other != 0 && other < one) ? other : one;
}
