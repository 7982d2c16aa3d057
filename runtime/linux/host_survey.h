/* Looks at the host and the image, changing nothing, to gather the facts for the tightening. */
#pragma once

#include "spec/host_facts.h"
#include "spec/profile.h"

struct survey_request {
	const struct profile *profile;
	/* Its root path and bind sources are absolute. */
	const struct oci_config *config;
	const char *state_root;
	/* The tightest limits of the cgroups above the container's; zero is none. */
	uint64_t parent_millicpus;
	uint64_t parent_memory;
	bool rootless;
};

int host_survey(struct arena *arena, const struct survey_request *request, struct host_facts *facts,
		struct error *err);

/* Only what `process` would inherit from the caller, which is all that an `exec` needs. */
void host_survey_inheritance(const struct oci_process *process, struct host_facts *facts);
