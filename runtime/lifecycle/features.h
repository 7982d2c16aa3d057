/* What this build understands, in the OCI's form. It asks nothing of the host. */
#pragma once

#include "base/json.h"

struct json *features_describe(struct arena *arena);
