/* Approval in a sandbox, where the approver is also shown what /workspace holds. */
#pragma once

#include "runtime/lifecycle/approval.h"
#include "sandbox/options.h"

/* Adds the approver that the options ask for, if any, to the profile. */
int sandbox_add_approver(struct arena *arena, const struct sandbox_options *options,
			 struct profile *profile, struct error *err);

/* container_approve(), with the files of `workspace` as they are now. It may be -1. */
int sandbox_approve(const struct container *container, int workspace, struct approval approval,
		    struct error *err);
