/* What the caller is on this host. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

/* False for an ordinary user, and for the root of a user namespace. */
bool caller_is_host_root(void);

/* For good, before reading a workload's bytes: root becomes nobody, and no capability is left. */
int privileges_drop(struct error *err);
