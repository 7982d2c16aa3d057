/* The subject of a dump, which is the container standing still, and the steps that work on it. */
#pragma once

#include "runtime/checkpoint/dump.h"
#include "runtime/checkpoint/images.pb-c.h"
#include "runtime/checkpoint/memory/layout.h"
#include "runtime/checkpoint/process_status.h"
#include "runtime/checkpoint/request.h"
#include "runtime/linux/mount/table.h"

enum mount_origin {
	ORIGIN_KERNEL,
	/* These two are the host's, and stay as they are. A volume is any bind mount. */
	ORIGIN_ROOT,
	ORIGIN_VOLUME,
	/* A part of a tmpfs, which goes into the image. */
	ORIGIN_TMPFS,
};

struct subject_mount {
	struct mount_entry entry;
	enum mount_origin origin;
	/* Its place among the manifest's outside mounts, or -1. */
	int outside;
};

struct subject {
	struct arena *arena;
	const struct dump *dump;
	struct manifest *manifest;
	struct request *request;
	pid_list processes;
	int root;
	ARRAY(struct subject_mount) mounts;
	/* Descriptors of terminals that are in blocking mode. Only `pid` and `fd` stay valid. */
	ARRAY(struct open_file) blocking_terminals;
	/* The holes in deleted files that a restore would fill. */
	uint64_t filled_holes;
	/* The size that the image may reach, and the size for which it has claimed room. */
	uint64_t largest, claimed;
	struct layout layout;
	bool has_warned, is_sealed, takes_real_ids;
};

/* NULL for a mount that the init does not see. */
const struct subject_mount *subject_mount(const struct subject *subject, uint64_t id);

/* For what a restore would get over, but with something changed. See `lossless`. */
#define would_lose(subject, err, ...) \
	((void)fail_saying(err, -ENOTSUP, __VA_ARGS__), subject_note_loss(subject, err))
int subject_note_loss(struct subject *subject, const struct error *err);

/* Freezes a container, even a frozen one, for CRIU. After a failure, it may be frozen or not. */
int standstill_reach(struct arena *arena, const struct cgroup *cgroup, struct error *err);

/* These list in the manifest and the request what is from the host. The first fills `mounts`. */
int mounts_leave_out(struct subject *subject, struct error *err);
/* Whether the mount is a skeleton, which `outside` then describes. */
bool skeleton_describe(const struct subject *subject, const mount_table *table,
		       const struct mount_entry *entry, struct outside_mount *outside);
/* `console` is the container's /dev/console, or -1. A hibernation keeps a copy of each. */
int descriptors_leave_out(struct subject *subject, int console, struct error *err);

/* For a dump with a zygote: before CRIU starts, and once it has written the image. */
int memory_leave_out(struct subject *subject, struct error *err);
int memory_lend(struct subject *subject, struct error *err);

/* Stages each tmpfs that the dump will pack. */
int tar_supply_trees(const struct subject *subject, struct error *err);

/* Notes in the manifest what the container uses, and refuses what is sure to be too much. */
int size_foresee(struct subject *subject, struct error *err);
/* While the image grows, and once it `is_complete`. */
int size_check(struct subject *subject, bool is_complete, struct error *err);

/* Goes through CRIU's list of files before the processes end: checks it, and mends it. */
int image_review_files(struct subject *subject, struct error *err);
/*
 * Takes away the init's parent-death signal. It tied the init to the command that started it, and
 * would kill a restored one as soon as a detached `restore` returns.
 */
int image_untie_init(struct arena *arena, int dir, struct error *err);

/* Lists a file of a tmpfs in the manifest, if it is one whose number is kept. */
int inode_numbers_note(struct subject *subject, const struct subject_mount *mount,
		       const Criu__NamedFile *file, struct error *err);

/* Returns whether a hibernation holds the file, which is then in the manifest and among what is
 * kept. */
int held_files_take(struct subject *subject, const struct subject_mount *mount,
		    const Criu__NamedFile *file, struct error *err);
/* The same for the source of the outside mount `index`. */
int held_files_take_source(struct subject *subject, int index, const char *source,
			   struct error *err);

/* Returns whether a hibernation holds `socket`, a copy of `file`, as one of listeners.h. */
int listeners_take(struct subject *subject, const struct open_file *file, int socket,
		   struct error *err);

/* In the process that is about to become CRIU, once it has a mount namespace of its own. */
int namespace_links_cover(struct arena *arena, pid_t init, struct error *err);
