/* Work that goes on after the command has returned. */
#pragma once

#include "base/error.h"

struct background {
	/* As ps shows it. */
	const char *name;
	/* Runs on a copy of the caller's memory, with no streams, and with no one to warn. */
	void (*work)(const void *context);
	const void *context;
	/* The descriptors that stay open. */
	const int *kept;
	unsigned kept_count;
};

/* The process is the caller's child, and is not waited for: only for a caller that ends soon. */
int background_start(const struct background *background, struct error *err);
