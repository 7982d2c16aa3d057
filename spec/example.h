/* The config that `runcage spec` writes: a shell, with the settings that `runc spec` chooses. */
#pragma once

#include "spec/config.h"

struct example_options {
	bool cgroup_namespace;
	bool rootless;
	/* What a rootless container's root is on the host. */
	uint32_t uid;
	uint32_t gid;
};

struct oci_config *config_example(struct arena *arena, const struct example_options *options);
