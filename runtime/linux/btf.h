/* The running kernel's description of its own types. Failures are negative errnos. */
#pragma once

#include <stdint.h>

#include "base/arena.h"

struct kernel_types {
	/* By id. */
	ARRAY(const struct btf_type *) types;
	const char *names;
};

int kernel_types_read(struct arena *arena, struct kernel_types *kernel);

/* The id of the BTF_KIND_ with this name. */
int kernel_types_find(const struct kernel_types *kernel, unsigned kind, const char *name);

/* In bytes. */
int kernel_types_offset(const struct kernel_types *kernel, const char *structure,
			const char *member);
