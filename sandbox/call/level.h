/* A session keeps the guest that it was opened with, which may be older than its caller. */
#pragma once

#include "sandbox/call/call.h"

/* Refuses `what`, by that name, unless the guest is of this level or a later one. */
int guest_require(const struct guest *guest, enum guest_level level, const char *what,
		  struct error *err);
