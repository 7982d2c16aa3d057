/* Where the operator keeps profiles by name. */
#pragma once

#include "base/arena.h"

/* Whatever prefix runcage was built for. */
#define PROFILE_FOLDER "/etc/runcage/profiles"

/* That one, and the build's own in SYSCONFDIR if it is another. */
string_list profile_folders(void);

/* Sets `path` to the file of the profile `name`, or to NULL if no folder has one. */
int profile_folders_find(struct arena *arena, const char *name, const char **path,
			 struct error *err);
