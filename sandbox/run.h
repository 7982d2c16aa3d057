/* One command in a sandbox of its own, from the options to the verdict. */
#pragma once

#include "sandbox/call/verdict.h"
#include "sandbox/config.h"

/*
 * Uses the caller's standard streams and holds its signals. Whatever the result, the container is
 * gone on return. The request's id is made here.
 */
int sandbox_run(struct arena *arena, const struct sandbox_request *request, struct verdict *verdict,
		struct error *err);
