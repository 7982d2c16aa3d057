/* Asks a profile's approvers whether something may run. docs/approval.md has the format. */
#pragma once

#include "runtime/state/container.h"

struct approval {
	/* "start", "exec", "eval", "claim", "fork" or "snapshot". */
	const char *action;
	/* NULL for the container's own. */
	const struct oci_process *process;
	/* Unless NULL, shown in place of the process's arguments. */
	const string_list *command;
	const char *code;
	/* Unless NULL, an array of what the workspace holds. */
	struct json *files;
	/* The name of the image that a sandbox's root started as, or NULL. */
	const char *image;
};

bool profile_has_approver(const struct profile *profile);

/*
 * Succeeds at once where the profile has no approver, and fails with -EACCES unless each says yes.
 * The config must have been read. It may take minutes, so hold no lock.
 */
int container_approve(const struct container *container, const struct approval *approval,
		      struct error *err);
