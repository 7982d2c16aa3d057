/* Writes a cgroup's settings. */
#pragma once

#include "runtime/linux/cgroup/settings.h"

/* Unless `unenforced` is NULL, a limit that the host does not offer goes there, and is no error. */
int cgroup_apply(struct arena *arena, const cgroup_settings *settings, string_list *unenforced,
		 struct error *err);
