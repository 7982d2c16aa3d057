/* All that is mounted in a sandbox. */
#pragma once

#include "sandbox/options.h"
#include "sandbox/root/root.h"

struct sandbox_mounts {
	/* For the profile to judge: the kernel's file systems, and the writable folders' places. */
	ARRAY(struct oci_mount) standard;
	/* Put in after the profile: the writable space, the init, and each --mount. */
	ARRAY(struct oci_mount) own;
	mount_point_list points;
};

int sandbox_mounts_list(struct arena *arena, const struct sandbox_options *options,
			const struct profile *profile, uint64_t disk, struct sandbox_mounts *mounts,
			struct error *err);

/* Puts `own` and the root's binds in a config, each after what it lies in. */
void sandbox_mounts_add_own(struct arena *arena, const struct sandbox_mounts *mounts,
			    const struct sandbox_root *root, struct oci_config *config);
