/*
 * The writable folders in memory of a container whose tier has a kernel of its own. They are the
 * host's, and so no part of that kernel's state: an image has an archive of each.
 */
#pragma once

#include "base/process.h"
#include "spec/config.h"

struct memory_folders {
	struct arena *arena;
	const struct oci_config *config;
	struct process_identity init;
	/* Where the init's mount namespace has the container's root. */
	const char *root;
	/* The image's folder. */
	const char *image;
};

/* The workload has to stand still. */
int memory_folders_pack(const struct memory_folders *folders, struct error *err);

/* For a container that has yet to start. */
int memory_folders_unpack(const struct memory_folders *folders, struct error *err);
