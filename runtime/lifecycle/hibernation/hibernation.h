/*
 * A container that is, or once was, on disk. A keeper (see keeper.h) stands in for it: while it
 * hibernates, the holder has its surroundings; after a resume, the parent waits for its init.
 */
#pragma once

#include "runtime/lifecycle/container.h"

/* In the container's folder: where the parent writes the exit status of a resumed init. */
#define EXIT_STATUS_NAME "exit-status"

/* These two need the exclusive lock. */
int hibernation_enter(struct container *container, const char *criu, struct error *err);
int hibernation_leave(struct container *container, const char *criu, struct error *err);

/*
 * For SIGKILL, which waits for no lock: ends the container whether it hibernates, is on its way to
 * disk or is on its way back.
 */
int hibernation_kill(struct container *container, struct error *err);

/* For `delete`: ends the keepers and removes the image. Free if it never hibernated. */
int hibernation_discard(const struct container *container, struct error *err);

/* For both ways. */

/* Writes the record, and fails if a SIGKILL has come meanwhile. */
int hibernation_commit(struct container *container, struct error *err);

/* Reads the record that a keeper has changed, and passes on the keeper's `result`. */
int hibernation_reread(struct container *container, int result, struct error *err);

/* Ends the holder and removes the image, if they are still there. */
int hibernation_release(const struct hibernation *hibernation, struct error *err);

/* Ends what an interrupted dump or restore has left in the cgroup, and thaws that. */
int hibernation_clear_cgroup(const struct container *container, struct error *err);
