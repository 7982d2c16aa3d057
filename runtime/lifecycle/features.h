/* What this build understands, in the OCI's form. Of the host it asks only for CRIU. */
#pragma once

#include "base/json.h"

/* `criu` is the choice of that program, or NULL. */
struct json *features_describe(struct arena *arena, const char *criu);
