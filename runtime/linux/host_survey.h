/* Looks at the host and the image, changing nothing, to gather the facts for the tightening. */
#pragma once

#include <sys/stat.h>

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
	/* If so, it needs no writable folders. */
	bool has_own_root;
};

int host_survey(struct arena *arena, const struct survey_request *request, struct host_facts *facts,
		struct error *err);

/* Only what `process` would inherit from the caller, which is all that an `exec` needs. */
void host_survey_inheritance(const struct oci_process *process, struct host_facts *facts);

/* `name` is the namespace's file in /proc/PID/ns. */
bool is_hosts_namespace(const char *path, const char *name);

/* Whether `folder` could be a writable one, going by what in it is older than `as_of`. */
bool folder_was_copyable(int folder, const struct timespec *as_of);

/* For judging paths. Set the first three members: the rest is looked up when first needed. */
struct path_survey {
	struct arena *arena;
	const struct profile *profile;
	const char *state_root;
	struct stat host_root;
	const char *store;
	string_list state_roots;
	string_list engine_sockets;
	string_list all_mounts;
	string_list kernel_mounts;
	string_list device_mounts;
	bool knows_sockets;
	bool knows_mounts;
};

/* Returns the folder, opened with O_PATH, or a negative errno, which `path` then holds too. */
int survey_root(struct path_survey *survey, const char *root, struct host_path *path);

int survey_bind_source(struct path_survey *survey, const struct oci_mount *mount,
		       struct host_path *path, struct error *err);

/* False unless `status` is that of a device. */
bool device_number_of(const struct stat *status, struct device_number *number);
