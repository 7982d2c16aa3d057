/* Parses a command's options from its tables, and prints them for --help. */
#pragma once

#include "cli/command.h"

/* Fills `call->options` and `call->arguments`. Returns 1 if help was asked for. */
int options_parse(const struct command *command, const string_list *words, struct invocation *call,
		  struct error *err);

/* `path` is how the command is called, as in "runcage pool claim". */
int options_print_help(const struct command *command, const char *path, struct error *err);
