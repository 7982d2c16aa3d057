/* All that is mounted in a sandbox. */
#pragma once

#include "runtime/lifecycle/lifecycle.h"
#include "sandbox/options.h"
#include "sandbox/root/root.h"

struct sandbox_mounts {
	/* For the profile to judge: the kernel's file systems, and the writable folders' places. */
	oci_mount_list standard;
	/* Put in after the profile: the writable space, the init, and each --mount. */
	oci_mount_list own;
	mount_point_list points;
	/* The root's, which the caller fills in once that is open. */
	string_map binds;
	/* An ordinary user's own root, or NULL. */
	const struct oci_mount *root;
};

int sandbox_mounts_list(struct arena *arena, const struct sandbox_options *options,
			const struct create_request *create, uint64_t disk,
			struct sandbox_mounts *mounts, struct error *err);

/* A create_request's `adjust`: puts `binds` and `own` in a config, each after what it lies in. */
void sandbox_mounts_add_own(struct arena *arena, struct oci_config *config, void *context);
