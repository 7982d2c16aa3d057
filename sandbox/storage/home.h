/* A sandbox's home: the folder in the store for all that it has on disk. */
#pragma once

#include "runtime/lifecycle/lifecycle.h"

/* Makes an empty one for the container that `create` is to make, and adds it to the leases. */
int home_make(struct arena *arena, struct create_request *create, const char **home,
	      struct error *err);
