/* The commands, in the order of --help. */
#include "cli/command.h"

// clang-format off
#define COMMANDS(X) \
	X(sandbox) \
	X(session) \
	X(serve) \
	X(mcp) \
	X(pool) \
	X(image) \
	X(snapshot) \
	X(run) \
	X(create) \
	X(start) \
	X(exec) \
	X(state) \
	X(list) \
	X(kill) \
	X(delete) \
	X(update) \
	X(events) \
	X(ps) \
	X(spec) \
	X(explain) \
	X(profile) \
	X(features) \
	X(pause) \
	X(resume) \
	X(checkpoint) \
	X(restore) \
	X(doctor) \
	/* end */
// clang-format on

#define DECLARE(name) extern const struct command name##_command;
#define LIST(name) &name##_command,

COMMANDS(DECLARE)

const struct command *const all_commands[] = {COMMANDS(LIST) NULL};
