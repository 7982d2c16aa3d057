/* The two network namespaces that egress joins: the container's, and the one to dial from. */
#pragma once

#include "runtime/state/container.h"

/* `outer` is the engine's, which for a pod is in its pause container's config, or else ours. */
int egress_open_networks(const struct container *container, int *inner, int *outer,
			 bool *from_engine, struct error *err);
