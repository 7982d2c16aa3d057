/* What `session open` shares with `pool create`. */
#pragma once

#include "cli/sandbox.h"
#include "sandbox/session/session.h"

/* For a struct that starts with a struct session_options. */
// clang-format off
#define SESSION_OPTION(kind, ...) OPTION(kind, struct session_options, __VA_ARGS__)
#define SESSION_OPTION_SPECS \
	SESSION_OPTION(FLAG, python, "python", 0, NULL, "keep a Python interpreter, for `eval`"), \
	SESSION_OPTION(TEXT, kernel, "kernel", 0, "NAME", \
		       "run `eval` on this Jupyter kernel, such as python3 or ir"), \
	SESSION_OPTION(TEXT, preload, "preload", 0, "CODE", \
		       "run this whenever the interpreter starts; implies --python"), \
	SESSION_OPTION(DURATION, idle_pause, "idle-pause", 0, "DURATION", \
		       "hibernate after this long without a call"), \
	SESSION_OPTION(DURATION, lifetime, "lifetime", 0, "DURATION", \
		       "delete the session after this long"), \
	SESSION_OPTION(TEXT, snapshot, "snapshot", 0, "NAME", \
		       "start with the memory and files of this snapshot")
// clang-format on

extern const struct option_spec session_open_specs[];

/*
 * Those of `own` and of a sandbox's options that were given, as "--NAME=VALUE". So an option that
 * `sandbox` gains needs no second table.
 */
string_list session_option_words(struct arena *arena, const struct option_spec *own,
				 const void *options);

/* Refuses by name each of those that cannot go with --snapshot, if that is among them. */
int check_beside_snapshot(struct arena *arena, const struct option_spec *own, const void *options,
			  struct error *err);

/* For a command whose only option is --json, in a bool. */
extern const struct option_spec session_listing_specs[];

/* In a struct command: how many arguments it takes. */
#define TAKING(fewest, most) .min_arguments = (fewest), .max_arguments = (most)

/* The session that a command's first argument names. */
static inline struct session_address address_of(const struct invocation *call)
{
	return (struct session_address){call->global->root, call->arguments.items[0],
					call->global->criu};
}

extern const struct command session_fork_command, session_snapshot_command, session_forward_command,
	session_list_command, session_interpreters_command, session_reset_command;
