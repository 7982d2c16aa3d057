/* The kubelet shows what a container leaves in /dev/termination-log as the message of its end. */
#pragma once

#include "runtime/state/container.h"

void termination_message_leave(struct container *container, const char *message);
