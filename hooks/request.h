/* What an approver is told about the thing that is to run. */
#pragma once

#include "spec/profile.h"

#define REQUEST_VERSION 1

/* An object, to which a caller may add. */
struct json *request_describe(struct arena *arena, const char *id, const char *action,
			      const struct oci_config *config, const struct oci_process *process,
			      const struct profile *profile);
