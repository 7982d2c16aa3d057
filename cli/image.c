#include "cli/command.h"

const struct command image_command = {
	.name = "image",
	.arguments = "COMMAND [ARGUMENT...]",
	.summary = "",
	.subcommands = (const struct command *const[]){NULL},
};
