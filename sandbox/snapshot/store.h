/*
 * A snapshot is a folder in the store. SAVED_SESSION_FILE is written last and removed first, so a
 * folder without it is unfinished. The folder is also its lock: shared while a session is opened
 * from it, and exclusive while it is made or removed.
 */
#pragma once

#include "sandbox/session/blueprint.h"
#include "sandbox/snapshot/snapshot.h"

/* Beside that file, each only if the snapshot has it: CRIU's image, and DISK_NAME. */
#define SNAPSHOT_MEMORY "memory"

/* Checks the name, and makes nothing. */
int snapshot_locate(struct arena *arena, const char *name, const char **path, struct error *err);

/* Returns a whole snapshot's folder, locked with flock()'s `operation`. */
int snapshot_lock(struct arena *arena, const char *name, int operation, const char **path,
		  struct error *err);

int snapshot_check_unused(struct arena *arena, const char *name, struct error *err);

/* Returns a new, empty folder, locked. */
int snapshot_make_folder(struct arena *arena, const char *name, const char **path,
			 struct error *err);

/* Removes it unless it is whole. `operation` says whether to wait for its maker. */
void snapshot_remove_unfinished(struct arena *arena, const char *path, int operation);

/* One of its parts, or NULL if it does not have that. */
const char *snapshot_part(struct arena *arena, const char *path, const char *part);
