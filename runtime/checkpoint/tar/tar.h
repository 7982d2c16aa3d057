/*
 * CRIU has tar and gzip pack and unpack each tmpfs, as root, and a workload chooses what they read.
 * So its `tar` is runcage-tar, which runs the host's in a jail: a read-only root that holds those
 * programs, their libraries and the one tmpfs. All that is put on the stage.
 */
#pragma once

#include "runtime/checkpoint/stage.h"

/* Has runcage-tar as `tar`, and is the first folder of CRIU's PATH. */
#define TAR_FOLDER STAGE_PATH "/tar"
#define TAR_ROOT TAR_FOLDER "/root"
/* For a dump, each tmpfs, named by its device number. */
#define TAR_TREES TAR_FOLDER "/trees"
/* For a restore, the lists of inode_numbers.c. */
#define TAR_LISTS TAR_FOLDER "/lists"
/* In the jail. */
#define TAR_TREE "/tree"
/* A variable that is 1 for a container that can have attributes which need CAP_SYS_ADMIN. */
#define TAR_KEEPS_TRUSTED "RUNCAGE_TRUSTED_ATTRIBUTES"

/* Stages runcage-tar and the jail. */
int tar_supply(struct arena *arena, struct stage *stage, struct error *err);

/* The rest is runcage-tar's own. */

/* Makes, in the empty tmpfs, the files that the list for this archive names. Returns how many. */
int tar_number_files(struct arena *arena, int archive, int tmpfs);

/* For good, and to die with the parent. `capabilities` is a mask. */
int tar_enter_jail(struct arena *arena, uint64_t capabilities, struct error *err);
