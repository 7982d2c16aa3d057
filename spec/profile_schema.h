/* A profile file as the operator writes it. */
#pragma once

#include "spec/profile.h"

struct profile_file {
	/* Comes first, so that the stored form's table of fields fits this struct too. */
	struct profile profile;
	const char *extends;
};

/* Only `extends`, which has to be known before the rest can be laid over its parent. */
extern const struct schema profile_parent_schema;
extern const struct schema profile_file_schema;
