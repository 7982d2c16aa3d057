/* A copy has a host name of its own, which the /etc/hosts that all sandboxes share cannot know. */
#pragma once

#include "runtime/state/container.h"

/* Gives a session one of its own, with its name in it. Needs root. A failure is only a warning. */
void session_learn_host_name(const struct container *container);
