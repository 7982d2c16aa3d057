/* All that is mounted in a sandbox. */
#pragma once

#include "runtime/sandbox/options.h"
#include "runtime/sandbox/root.h"

struct sandbox_mounts {
	/* The kernel's file systems and the writable space, for the profile to judge. */
	ARRAY(struct oci_mount) standard;
	/* The init and each --mount: the operator's own word, to be added after the profile. */
	ARRAY(struct oci_mount) binds;
	mount_point_list points;
};

/* The folders that share the writable space, SANDBOX_WORKSPACE first. Ended by NULL. */
extern const char *const sandbox_writable_folders[];

int sandbox_mounts_list(struct arena *arena, const struct sandbox_options *options,
			const struct profile *profile, uint64_t disk, struct sandbox_mounts *mounts,
			struct error *err);

/* Adds the binds, and those of the root, to a config; each comes after what it lies in. */
void sandbox_mounts_add_binds(struct arena *arena, const struct sandbox_mounts *mounts,
			      const struct sandbox_root *root, struct oci_config *config);
