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

/* The same for the source of the outside mount `index`. */
int held_files_take_source(struct subject *subject, int index, const char *source,
			   struct error *err);

/* Returns the keeper's descriptor of it, but only if its path no longer leads to the like of it. */
int held_files_lost_source(const struct restore *restore, int index);

/* Tells CRIU not to insist that it is as it was. */
void held_files_mark(Criu__NamedFile *file);

/* Does nothing unless the restore is a resume. */
int held_files_supply(const struct restore *restore, const struct supplied_mounts *mounts,
		      struct request *request, struct error *err);
