/*
 * A sandbox's own writable root. A disk is a folder, which has to keep its path, and which holds
 * the files with the ids that they have inside. So it can be attached for any ids of the host.
 */
#pragma once

#include "runtime/lifecycle/lifecycle.h"
#include "runtime/linux/namespaces.h"
#include "sandbox/image/image.h"

/* What a disk is called in a home. */
#define DISK_NAME "disk"

struct disk_facts {
	/* The name that its image was opened by, or NULL. */
	const char *image_name;
	/* With --storage memory: its files do not outlast a reboot, unless they are a copy's. */
	bool in_memory;
	/* For one on disk, in any mount namespace. Never for an ordinary user's. */
	bool is_attached;
};

struct disk_order {
	/* With no id for none. */
	const struct image *image;
	/* Who keeps that in use. */
	const char *who;
	/* Zero for all that there is. */
	uint64_t size;
	bool in_memory;
	/* Whether it has to be whole after a power cut. */
	bool lasts;
};

/* Makes an empty one, to be attached next. */
int disk_make(struct arena *arena, const char *path, const struct disk_order *order,
	      struct error *err);

/* The disk that a config has as its root, or NULL. Pure. */
const char *disk_of(struct arena *arena, const struct oci_config *config);

int disk_describe(struct arena *arena, const char *path, struct disk_facts *facts,
		  struct error *err);

/* Adds the places where it is mounted to `leases`, unless they are there. Pure. */
void disk_list_mounts(struct arena *arena, const char *path, string_list *leases);

/* Where the host sees all that differs from the image. Pure. */
const char *disk_changes(struct arena *arena, const char *path);

/*
 * Makes the disk the root and the bundle of `create`, whose config has its ids already, and adds
 * what it mounts to the leases. The disk's own folder is not added: that lies in the home.
 */
int disk_attach(struct arena *arena, const char *path, struct create_request *create,
		struct error *err);

/* For an attached disk, while it is written to: see room.h. True if the host is short of room. */
bool disk_follow_host(const char *path);

/*
 * For a disk that `config` is attached to: calls `function` in a child that is the root of a user
 * namespace like the sandbox's, and has the sandbox's root as its working folder.
 */
int disk_enter(const struct oci_config *config, namespace_function *function, const void *context,
	       struct error *err);

/*
 * Makes the new disk `to`, which keeps the image in use for `who`. If `from` is attached, its
 * processes have to stand still. The copy is synced only if it `lasts`.
 */
int disk_copy(struct arena *arena, const char *from, const char *to, const char *who, bool lasts,
	      struct error *err);
