/* Tells what a path on the host is or holds, for a root file system or the source of a bind. */
#pragma once

#include <sys/stat.h>

#include "spec/host_facts.h"
#include "spec/profile.h"

/* Set the first three members. The rest is looked up when first needed, and kept. */
struct path_survey {
	struct arena *arena;
	const struct profile *profile;
	const char *state_root;
	struct stat host_root;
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
