/* A throw-away container of the host's own programs, for `doctor` to try things on. */
#pragma once

#include "cli/command.h"
#include "runtime/lifecycle/lifecycle.h"

struct trial {
	const char *folder;
	struct container container;
	struct launched_process init;
};

// clang-format off
#define NO_TRIAL {.container = NO_CONTAINER, .init = NO_PROCESS}
// clang-format on

/* Removes all of it. */
void trial_close(struct trial *trial);
#define auto_trial __attribute__((cleanup(trial_close)))

/* Starts it under the profile `untrusted`, and leaves it locked. */
int trial_start(const struct invocation *call, struct trial *trial, struct error *err);

/* Another one, which runs a script in the tier `isolation` to its end. */
int trial_run(const struct invocation *call, enum profile_isolation isolation, struct error *err);
