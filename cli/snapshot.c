#include "cli/command.h"

const struct command snapshot_command = {
	.name = "snapshot",
	.arguments = "COMMAND [ARGUMENT...]",
	.summary = "",
	.subcommands = (const struct command *const[]){NULL},
};
