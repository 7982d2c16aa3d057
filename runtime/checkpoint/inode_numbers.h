/*
 * A tmpfs that is unpacked numbers its files anew. SQLite then takes its open database for a moved
 * one, and refuses to write. So runcage-tar first makes each open
 * file with its old number.
 */
#pragma once

#include "runtime/checkpoint/images.pb-c.h"
#include "runtime/checkpoint/stage.h"
#include "runtime/checkpoint/subject.h"

/* Lists a file of a tmpfs in the manifest, if it is one whose number is kept. */
int inode_numbers_note(struct subject *subject, const struct subject_mount *mount,
		       const Criu__NamedFile *file, struct error *err);

/* Puts the lists of those files on the stage. */
int inode_numbers_supply(struct arena *arena, const struct manifest *manifest, int image_dir,
			 struct stage *stage, struct error *err);
