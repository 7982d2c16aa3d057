/* The subject of a dump: the container as it was found, standing still. */
#pragma once

#include "runtime/checkpoint/dump.h"
#include "runtime/checkpoint/open_files.h"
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
	pid_list processes;
	int root;
	ARRAY(struct subject_mount) mounts;
	/* Descriptors of terminals that are in blocking mode. Only `pid` and `fd` stay valid. */
	ARRAY(struct open_file) blocking_terminals;
	bool has_warned;
};

/* NULL for a mount that the init does not see. */
const struct subject_mount *subject_mount(const struct subject *subject, uint64_t id);

/* For what a restore would get over, but with something changed. See `lossless`. */
#define would_lose(subject, err, ...) \
	((void)fail_saying(err, -ENOTSUP, __VA_ARGS__), subject_note_loss(subject, err))
int subject_note_loss(struct subject *subject, const struct error *err);
