/* For a process of runcage's that parses a workload's bytes: takes all that it does not need. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

/* Allows a call if `arguments[argument] & mask` is `value`. */
struct permission {
	uint32_t call;
	uint32_t argument, mask, value;
};

/*
 * Leaves no capability, no root, and no system calls but these and those of an event loop on the
 * descriptors that are open already.
 */
int confine(const struct permission *permissions, size_t count, struct error *err);
