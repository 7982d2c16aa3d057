/* One command in a sandbox of its own: open, call, close. */
#pragma once

#include "sandbox/call/call.h"
#include "sandbox/config.h"

/*
 * The request's id and command are filled in here, and its options set the call's limits. Whatever
 * the result, the container is gone on return.
 */
int sandbox_run(struct arena *arena, const struct sandbox_request *request, const struct call *call,
		struct verdict *verdict, struct error *err);
