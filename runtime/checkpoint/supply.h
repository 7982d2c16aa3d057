/* A restore at work, and the steps that supply it with what its image has left outside. */
#pragma once

#include "runtime/checkpoint/memory/layout.h"
#include "runtime/checkpoint/request.h"
#include "runtime/checkpoint/restore.h"

struct restoring {
	struct arena *arena;
	const struct restore *restore;
	const struct plan *plan;
	const struct manifest *manifest;
	struct request *request;
	/* Whether the network namespace is the one from before the dump. */
	bool has_old_network;
	/* The stage's root, and its tree for each of the manifest's mounts: -1 but for a bind. */
	int root;
	fd_array trees;
	/* Paths on the stage, or NULL. */
	const char *pts, *mask;
	/* The true limits, of those that were raised to make room for CRIU. */
	struct oci_resources task_limit, memory_limit;
	struct layout layout;
	int proc;
	pid_t init;
	int pidfd;
	int checks_while_dying;
};

/* Puts the lists of the files that keep their inode numbers on the stage. */
int inode_numbers_supply(const struct restoring *restoring, struct error *err);

/* Chooses the regions, if there are to be any. The second is for when the processes are whole. */
int memory_supply(struct restoring *restoring, struct error *err);
int memory_verify(const struct restoring *restoring, struct error *err);

/* Then too: sets `zygote_link` of the options. */
int memory_link_zygote(const struct restoring *restoring, struct error *err);

/* Returns a folder that shows the image as this restore needs it, and that the stage owns. */
int image_view_make(const struct restoring *restoring, struct error *err);

/* Writes to the view what makes CRIU take the listeners of the surroundings, if they have any. */
int listeners_supply(const struct restoring *restoring, int image, int view, struct error *err);

/* Copies a userns-N.img from one folder to another, with the mappings of `os` in it. */
int image_copy_with_ids(struct arena *arena, int from, int to, const char *name,
			const struct oci_linux *os, struct error *err);

/* One that the surroundings lack becomes /dev/null. */
int descriptors_supply(const struct restoring *restoring, struct error *err);
/* After the restore. Where CRIU has opened a file in place of a pipe, makes it append. */
void descriptors_settle(const struct restoring *restoring, const pid_list *processes);

int mounts_supply(struct restoring *restoring, struct error *err);
/* Returns a tree that is attached nowhere, and still writable. */
int skeleton_make(const struct restoring *restoring, const struct outside_mount *mount,
		  struct error *err);

/* Does nothing unless the restore is a resume. */
int held_files_supply(const struct restoring *restoring, struct error *err);
/* Returns the keeper's source of a mount, but only if its path no longer leads to its like. */
int held_files_lost_source(const struct restore *restore, int index);

int headroom_give(struct restoring *restoring, struct error *err);
/* That on tasks goes before the workload runs; that on memory only once CRIU's own is free. */
int headroom_take(struct restoring *restoring, bool of_memory, struct error *err);
