/* What `sandbox` shares with sessions and pools: its options. */
#pragma once

#include "cli/command.h"
#include "sandbox/config.h"

/* For a struct that starts with a struct sandbox_options. */
extern const struct option_spec sandbox_option_specs[];

/* With no id and no command. */
struct sandbox_request sandbox_request_for(const struct invocation *call);
