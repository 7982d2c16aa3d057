/*
 * The host's files that a tier's own kernel takes for granted when it loads its state. It opens
 * them again by name, and would go on with whatever it finds.
 */
#pragma once

#include "runtime/checkpoint/manifest.h"
#include "runtime/linux/cgroup/cgroup.h"

struct kernel_files {
	struct arena *arena;
	const struct cgroup *cgroup;
	pid_t init;
	/* Where the init has the container's root. */
	const char *root;
	bool with_streams;
};

/* For a guest that stands still: notes the kinds of its streams, and the programs in use. */
int kernel_files_note(const struct kernel_files *files, struct manifest *manifest,
		      struct error *err);

/* A program that has changed is RESTORE_HOPELESS. */
int kernel_files_check(const struct kernel_files *files, const struct manifest *manifest,
		       struct error *err);
