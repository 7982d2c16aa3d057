/*
 * The files of the root and of volumes can change while a container hibernates, as they can while
 * it runs. So the keeper holds each one that is open or mapped. A resume opens it by its path if
 * that still leads to it, whatever it holds by then, and otherwise takes the keeper's.
 */
#pragma once

#include "runtime/checkpoint/images.pb-c.h"
#include "runtime/checkpoint/outside_mounts.h"

/* Returns whether it is such a file, and is now in the manifest and among what is kept. */
int held_files_take(struct subject *subject, const struct subject_mount *mount,
		    const Criu__NamedFile *file, struct error *err);

/* Tells CRIU not to insist that it is as it was. */
void held_files_mark(Criu__NamedFile *file);

/* Does nothing unless the restore is a resume. */
int held_files_supply(const struct restore *restore, const struct supplied_mounts *mounts,
		      struct request *request, struct error *err);
