/* Loads a shared library when a feature first needs it, so that a plain start does not pay. */
#pragma once

#include <stddef.h>

#include "base/error.h"

struct library_symbol {
	const char *name;
	void *pointer; /* to the function pointer to fill */
};

/*
 * For a struct `table` with one member for each function, named like it:
 *
 *	static struct { LIBRARY_FUNCTION(is_selinux_enabled); } selinux;
 *	static const struct library_symbol symbols[] = {
 *		LIBRARY_SYMBOL(selinux, is_selinux_enabled),
 *	};
 */
#define LIBRARY_FUNCTION(name) __typeof__(name) *name
// clang-format off
#define LIBRARY_SYMBOL(table, name) {#name, &(table).name}
// clang-format on

int library_load(const char *soname, const struct library_symbol *symbols, size_t count,
		 struct error *err);
