/* A session that was opened by the release dda9dce still has its init, which takes no streams. */
#pragma once

#include "runtime/state/container.h"
#include "sandbox/guest/serve.h"

int old_init_open_door(const struct container *container);
/* For the stand-in: a runner that has that init run the commands and cells. */
const struct runner *old_init_runner(int door);
