/*
 * The streams and other descriptors that a container was handed. Its processes may have moved,
 * copied or closed them since, so they are known by what they are, not by their numbers.
 */
#pragma once

#include "base/schema.h"

struct file_identity {
	uint64_t mount;
	uint64_t inode;
};
/* By descriptor number. All zero where there was none. */
typedef ARRAY(struct file_identity) inherited_list;

extern const struct schema inherited_list_schema;

/* Appends the next descriptor, which may be negative. */
void inherited_add(struct arena *arena, inherited_list *list, int fd);
