/* The runtime's options, as containerd sends them with Create. */
#pragma once

#include "shim/message.h"

struct runtime_options {
	/* ConfigPath: a profile's name or file. NULL for the host's default. */
	const char *profile;
	bool no_pivot;
	bool no_new_keyring;
	bool systemd_cgroup;
	const char *criu_work_path;
};

/* Takes NULL. Refuses a type that it does not know, since that might have named a profile. */
int runtime_options_read(struct arena *arena, const Wire__Any *any, struct runtime_options *options,
			 struct error *err);
