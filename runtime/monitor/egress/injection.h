/* Writes a client's HTTP/1 requests anew, each with the operator's headers. Pure. */
#pragma once

#include "base/buffer.h"
#include "runtime/monitor/egress/inspection.h"

/* Starts as `{inspection, headers}`, with an inspection at EXPECT_REQUEST. */
struct injection {
	struct inspection *inspection;
	const string_map *headers;
};

/*
 * As inspect(), and appends to `out` what is to be sent for the bytes that have passed. Since short
 * requests grow a lot, it stops once that holds HEAD_MAX_BYTES.
 */
size_t inject(const struct injection *injection, const char *bytes, size_t size,
	      struct buffer *out);
