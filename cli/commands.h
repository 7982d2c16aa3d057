/* The commands, in the order of --help. Each is defined in the file of its name. */
#pragma once

#include "cli/command.h"

/* Ended by NULL. */
extern const struct command *const all_commands[];
