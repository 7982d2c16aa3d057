/*
 * `serve` and `mcp`. runcage-server is linked with this command line too, and has the two functions
 * below do the work. In `runcage` they only execute that program.
 */
#pragma once

#include "cli/command.h"

struct serve_options {
	const char *listen;
	const char *keys;
	const char *templates;
	string_list domains;
	const char *tls_certificate, *tls_key;
	optional_u64 quota, capacity;
	string_list peers;
	optional_u64 replica;
	bool hibernate_on_stop;
};

extern const struct command serve_command, mcp_command;

int serve_run(const struct invocation *given, struct error *err);
int mcp_run(const struct invocation *call, struct error *err);
