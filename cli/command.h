/* How a command describes itself. Parsing and --help come from these tables. */
#pragma once

#include "base/schema.h"
#include "sandbox/session/waiting.h"

enum option_kind {
	OPTION_FLAG,	 /* bool; also --name=true and --name=false */
	OPTION_TEXT,	 /* const char * */
	OPTION_LIST,	 /* string_list; repeatable */
	OPTION_COUNT,	 /* optional_u64, at most INT_MAX */
	OPTION_SIZE,	 /* optional_u64, in bytes */
	OPTION_DURATION, /* optional_u64, in milliseconds */
};

struct option_spec {
	enum option_kind kind;
	size_t offset;
	const char *name;
	char letter;
	/* What --help calls the value. */
	const char *value;
	/* NULL hides the option. */
	const char *help;
};

// clang-format off
#define OPTION(kind, type, member, ...) {OPTION_##kind, offsetof(type, member), __VA_ARGS__}
// clang-format on

struct global_options {
	/* The whole command line. */
	char **argv;
	const char *root;
	/* From --profile or the program's name; NULL for the host's default. */
	const char *profile;
	bool has_profile_option;
	const char *criu;
	bool systemd_cgroup;
	bool rootless;
	bool debug;
};

struct invocation {
	struct arena *arena;
	const struct global_options *global;
	/* The command's own struct of options, zeroed before parsing. */
	void *options;
	string_list arguments;
};

#define ANY_NUMBER ((size_t)-1)
/* For a command whose one argument is a container. */
#define TAKES_ONE_ID .arguments = "ID", .min_arguments = 1, .max_arguments = 1

struct command {
	const char *name;
	/* As in "ID [SIGNAL]". */
	const char *arguments;
	const char *summary;
	/* More for --help, or NULL. */
	const char *details;
	/* Each is ended by an option with no name, or is NULL. The offsets are in one struct. */
	const struct option_spec *options;
	const struct option_spec *shared_options;
	size_t options_size;
	size_t min_arguments;
	size_t max_arguments;
	/* Unless 0, all after this many arguments is passed on as it is, like all after "--". */
	size_t options_end_after;
	/* The exit status when it fails; 0 means its parent's, and at the top 1. */
	int failure_status;
	/* Returns the exit status, or a negative errno. */
	int (*run)(const struct invocation *call, struct error *err);
	/* In place of `run`; ended by NULL. */
	const struct command *const *subcommands;
};

/* Fills `call->options` and `call->arguments`. Returns 1 if help was asked for. */
int options_parse(const struct command *command, const string_list *words, struct invocation *call,
		  struct error *err);

/* `path` is how the command is called, as in "runcage pool claim". */
int options_print_help(const struct command *command, const char *path, struct error *err);

/* In the order of --help, and ended by NULL. */
extern const struct command *const all_commands[];

/*
 * Holds SIGINT and SIGTERM back while dying would leave something behind. A wait for a hook then
 * fails at one of them, and the command cleans up.
 */
void interrupts_hold(void);
/* Lets those through again that interrupts_hold() blocked. One that is pending ends the program. */
void interrupts_release(void);

/* The one that a command's first argument names. */
static inline int open_named_container(const struct invocation *call, enum container_lock lock,
				       struct container *container, struct error *err)
{
	const struct session_address address = {call->global->root, call->arguments.items[0],
						call->global->criu};
	int opened = container_open(call->arena, address.root, address.id, lock, container, err);

	return session_reopen_after_reboot(&address, lock, container, opened, err);
}
