/*
 * Reads multipart/form-data (RFC 7578) as it comes, in constant memory. Pure. The HTTP library's
 * own reader does not say where a part ends, so a file could not be told from half of one.
 */
#pragma once

#include <stdbool.h>

#include "base/buffer.h"

/* The caller fills in the members down to `context`. A handler's failure ends it. */
struct multipart {
	/* `file_name` is NULL for a part that is no file. */
	int (*begin)(void *context, const char *file_name, struct error *err);
	int (*take)(void *context, const char *bytes, size_t size, struct error *err);
	int (*end)(void *context, struct error *err);
	void *context;

	enum {
		IN_PREAMBLE,
		AFTER_BOUNDARY,
		IN_PART,
		IN_EPILOGUE
	} stage;
	struct buffer delimiter, pending;
};

/* `type` is the Content-Type field. */
int multipart_open(struct multipart *multipart, const char *type, struct error *err);
int multipart_feed(struct multipart *multipart, const char *bytes, size_t size, struct error *err);
/* Fails unless the last boundary has come. */
int multipart_finish(const struct multipart *multipart, struct error *err);
void multipart_close(struct multipart *multipart);
