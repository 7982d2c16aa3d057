/* What the server's templates share with `runcage pool`. */
#pragma once

#include "cli/command.h"
#include "sandbox/pool/pool.h"

/* Its options are a struct pool_options. */
extern const struct command pool_create_command;

struct pool pool_named(const struct invocation *call, const char *name);
