/*
 * A container that is, or once was, on disk. A keeper (see keeper.c) stands in for it: while it
 * hibernates, the holder has its surroundings; after a resume, the parent waits for its init. Where
 * the tier has a kernel of its own, the init stays and there are neither: see ../own_kernel.h.
 */
#pragma once

#include "runtime/checkpoint/criu.h"
#include "runtime/checkpoint/manifest.h"
#include "runtime/state/container.h"

/* These two need the exclusive lock. RESTORE_HOPELESS is a resume that can never succeed. */
int hibernation_enter(struct container *container, const char *criu, struct error *err);
int hibernation_leave(struct container *container, const char *criu, struct error *err);

/*
 * For SIGKILL, which waits for no lock: ends the container whether it hibernates, is on its way to
 * disk or is on its way back.
 */
int hibernation_kill(struct container *container, struct error *err);

/* The same, but the image stays until `delete`. */
int hibernation_stop(struct container *container, struct error *err);

/* hibernation_kill() for one that can never wake. Its standard error gets the reason. */
int hibernation_give_up(struct container *container, const char *reason, struct error *err);

/* For `delete`: ends the keepers and removes the image. Free if it never hibernated. */
int hibernation_discard(const struct container *container, struct error *err);

/* For `update`: refuses a limit on memory within which it could not come back. */
int hibernation_check_update(const struct container *container,
			     const struct oci_resources *resources, struct error *err);

/* For both ways. */

/* Gives the record a new, empty place for an image, so that `delete` removes it. */
int hibernation_choose_image(struct container *container, struct error *err);

/* Reads the record's image. One that is missing or damaged is RESTORE_HOPELESS. */
int hibernation_read_image(const struct container *container, struct manifest *manifest,
			   struct error *err);

/* Writes the record, and fails if a SIGKILL has come meanwhile. */
int hibernation_commit(struct container *container, struct error *err);

/* Reads the record that a keeper has changed, and passes on the keeper's `result`. */
int hibernation_reread(struct container *container, int result, struct error *err);

/* Ends the holder and removes the image, if they are still there. */
int hibernation_release(const struct hibernation *hibernation, struct error *err);

/* Ends what an interrupted dump or restore has left in the cgroup, and thaws that. */
int hibernation_clear_cgroup(const struct container *container, struct error *err);

/* Makes the folder that holds the images of a state root under a profile, and sets its path. */
int image_store_open(struct arena *arena, const char *root, const struct profile *profile,
		     const char **store, struct error *err);

/* The size that an image of that folder counts as. */
uint64_t image_store_claimed(int store, const char *name);

/* Chooses the folder for a container's image, which it does not make. Needs the profile. */
int image_store_locate(const struct container *container, const char **path, struct error *err);

/* Has the record's image count as this large until it is removed, or fails if there is no room. */
int image_store_claim(const struct container *container, uint64_t bytes, struct error *err);

/* Makes or removes the record's `image_link`, as it hibernates or not. A failure is a warning. */
void image_store_update_link(const struct container *container);

/* For the holder: a descriptor whose lock shows, in any namespace, that the image is in use. */
int image_store_hold(const struct container *container);

/* Removes from the default folder what earlier boots have left, and no link leads to. */
void image_store_sweep(void);

/* In an image that has such a link: another, to the CRIU that wrote it. */
#define IMAGE_CRIU_LINK "criu"

/* Also when that cannot be told. */
bool folder_is_in_memory(int fd);
