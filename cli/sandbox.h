/* What `sandbox` shares with sessions and pools: its options, and how a verdict is shown. */
#pragma once

#include "cli/command.h"
#include "sandbox/call/verdict.h"
#include "sandbox/config.h"

/* For a struct that starts with a struct sandbox_options. */
extern const struct option_spec sandbox_option_specs[];

/* With no id and no command. */
struct sandbox_request sandbox_request_for(const struct invocation *call);

/* For a call without --json: names on standard error the limits hit and the files left out. */
void sandbox_explain(struct arena *arena, const struct verdict *verdict);
