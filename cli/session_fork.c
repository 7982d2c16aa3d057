/* `session fork` and `session snapshot`. */
#include "cli/session.h"
#include "sandbox/snapshot/snapshot.h"

static int run_fork(const struct invocation *call, struct error *err)
{
	const struct session_address address = address_of(call);
	const string_list new_ids = {call->arguments.items + 1, call->arguments.count - 1};

	return session_fork(call->arena, &address, &new_ids, err);
}

static int run_snapshot(const struct invocation *call, struct error *err)
{
	const struct session_address address = address_of(call);

	return snapshot_take(call->arena, &address, call->arguments.items[1], true, err);
}

const struct command session_fork_command = {"fork", "ID NEW_ID...",
					     "Copy a session, with its memory and files",
					     TAKING(2, ANY_NUMBER), .run = run_fork};

const struct command session_snapshot_command = {
	"snapshot", "ID NAME", "Save a session's memory and files, to open others from",
	TAKING(2, 2), .run = run_snapshot};
