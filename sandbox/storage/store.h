/* Where all lies that outlasts a reboot: /var/lib/runcage, or an ordinary user's XDG_DATA_HOME. */
#pragma once

#include "base/arena.h"

/* The absolute path of one part of it, such as "images". Makes nothing. */
int store_locate(struct arena *arena, const char *part, const char **path, struct error *err);

/* The same, made if it is missing, for the caller alone, and with no link in the path. */
int store_folder(struct arena *arena, const char *part, const char **path, struct error *err);

/* The paths of what a folder holds. None if it cannot be read, or is NULL. */
string_list store_list(struct arena *arena, const char *folder);
