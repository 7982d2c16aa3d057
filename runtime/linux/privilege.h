/* What the caller is on this host. */
#pragma once

#include <stdbool.h>

bool caller_is_in_user_namespace(void);

/* False for an ordinary user, and for the root of a user namespace. */
bool caller_is_host_root(void);
