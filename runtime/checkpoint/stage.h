/*
 * CRIU takes the sources of mounts by path. They are opened as descriptors, and given paths only
 * in a mount namespace of CRIU's own: no link can be swapped in, and the host never has a mount.
 */
#pragma once

#include "runtime/checkpoint/surroundings.h"

/* Every host has this folder, CRIU has no use for it, and a user namespace's root can reach it. */
#define STAGE_PATH "/dev/shm"

struct staged {
	int tree;
	const char *path;
};

struct stage {
	ARRAY(struct staged) mounts;
};

void stage_close(struct stage *stage);
#define auto_stage __attribute__((cleanup(stage_close)))

/* Takes over a detached mount, and returns the path that it will have. */
const char *stage_add(struct arena *arena, struct stage *stage, int tree);
const char *stage_path(struct arena *arena, size_t index);

/* The same for a path of the caller's choice, beneath STAGE_PATH. */
#define STAGE_EMPTY_FOLDER (-1)
void stage_put(struct arena *arena, struct stage *stage, int tree, const char *path);

/* Puts a file or a folder of the host's at `place`. */
int stage_read_only(struct arena *arena, struct stage *stage, const char *path, const char *place,
		    struct error *err);

/* Returns a new tmpfs that all can read, and that the stage owns. */
int stage_new_folder(struct arena *arena, struct stage *stage, const char *path, struct error *err);

/* Moves the caller to a new mount namespace where those paths exist. */
int stage_enter(const struct stage *stage, struct error *err);

/* Returns a detached copy of a mount in the namespace of another process. */
int stage_clone_from(int pidfd, const char *path, struct error *err);
