#include "cli/session.h"

static int run_fork(const struct invocation *call, struct error *err)
{
	const struct session_address address = address_of(call);

	return session_fork(call->arena, &address, call->arguments.items[1], err);
}

const struct command session_fork_command = {"fork", "ID NEW_ID",
					     "Copy a session, with its memory and files",
					     TAKING(2, 2), .run = run_fork};

const struct command session_snapshot_command = {"snapshot", "ID NAME", ""};
