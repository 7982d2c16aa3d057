/* Programs that the caller has on PATH outside the system's folders, as pyenv, nvm and conda do. */
#pragma once

#include "sandbox/root/mounts.h"

/* What `program` means to the caller, or NULL. */
const char *find_callers_program(struct arena *arena, const char *program);

/* The sandbox's PATH. The caller's folders come first where a --mount shows them in their place. */
const char *sandbox_search_path(struct arena *arena, const struct sandbox_mounts *mounts);

/* Why `program` did not start, with the option that would bring it in if the caller has it. */
const char *program_start_failure(struct arena *arena, const struct oci_config *config,
				  const char *program, int error_number);

/* If `program` means another one to the caller than in the sandbox, says so. Otherwise NULL. */
const char *sandbox_other_program(struct arena *arena, const struct sandbox_options *options,
				  const char *program);
