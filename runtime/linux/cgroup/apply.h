/* Writes a cgroup's settings. */
#pragma once

#include "runtime/linux/cgroup/settings.h"

/* If `rootless`, a limit that the host does not offer goes to `unenforced`, and is no error. */
int cgroup_apply(struct arena *arena, const cgroup_settings *settings, bool rootless,
		 string_list *unenforced, struct error *err);

/* Adds `limit` unless it is there. */
void cgroup_note_unenforced(struct arena *arena, string_list *unenforced, const char *limit);
