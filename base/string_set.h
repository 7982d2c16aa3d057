/* For a list that is asked about as often as it has items. It keeps pointers, not copies. */
#pragma once

#include <stdbool.h>

/* Starts zeroed. */
struct string_set {
	void *tree;
};

/* Returns whether `text` is new. */
bool string_set_add(struct string_set *set, const char *text);
bool string_set_has(const struct string_set *set, const char *text);

void string_set_release(struct string_set *set);
#define auto_string_set __attribute__((cleanup(string_set_release)))
