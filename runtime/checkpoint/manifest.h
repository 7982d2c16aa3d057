/*
 * runcage.json in an image: what the image holds, and what it left outside. It is written last,
 * after all else is on disk, so an image without it is not complete.
 */
#pragma once

#include "runtime/checkpoint/options.h"
#include "spec/profile.h"

#define MANIFEST_NAME "runcage.json"
#define MANIFEST_VERSION 1
/* In place of CRIU's files, where the profile's tier has a kernel of its own. It may be a
 * folder. */
#define IMAGE_KERNEL_STATE "kernel.img"

enum outside_mount_kind {
	OUTSIDE_BIND,
	OUTSIDE_DEVICE,
	OUTSIDE_CGROUP,
	OUTSIDE_MASK,
	OUTSIDE_PTS,
	OUTSIDE_CONSOLE,
	OUTSIDE_SKELETON,
	/* The sysfs or mqueue of a namespace that CRIU has entered. */
	OUTSIDE_FOREIGN,
};

/* A mount whose source a restore has to supply. CRIU knows it by its place in the list. */
struct outside_mount {
	enum outside_mount_kind kind;
	const char *destination;
	/* A cgroup's controllers, the options of a file system, or the console's name. */
	const char *detail;
	/* The MOUNT_ATTR_ bits of a bind mount or a skeleton. */
	optional_u32 attributes;
	/* See skeleton.c. */
	string_map entries;
};
#define OUTSIDE_MOUNT_KEY "outside%zu"

enum outside_file_kind {
	OUTSIDE_PIPE,
	OUTSIDE_SOCKET,
	OUTSIDE_FILE,
	OUTSIDE_TERMINAL,
	/* /dev/null and its like. */
	OUTSIDE_SINK,
};

/* A stream or another descriptor that the container was handed when it was made. */
struct outside_file {
	enum outside_file_kind kind;
	/* The descriptor that it was handed as. */
	uint32_t number;
	/* What CRIU calls it. */
	const char *key;
	/* Where the host had it. */
	const char *path;
	uint32_t owner;
};

/* An open or mapped file of the root or of a volume: see held_files.c. */
struct held_file {
	/* In the container. */
	const char *path;
	/* Its place among the outside mounts, or -1 for the root, and where in `path` that ends. */
	int mount;
	uint32_t beneath;
	uint64_t device;
	uint64_t inode;
	/* If so, it is what that mount was made from, and `path` is the host's. */
	bool is_source;
};

/* A TCP socket that the keeper holds: see listeners.h. The image has it too, should that be killed.
 */
struct held_listener {
	uint32_t inode;
	uint32_t backlog;
};

/* An open file of a tmpfs: see inode_numbers.c. */
struct numbered_file {
	/* The image's file that holds the tmpfs, and the path in that. */
	const char *archive;
	const char *path;
	uint64_t inode;
};

/* Memory that a fork's image lacks, since a zygote holds it: see memory/lend.c. */
struct lent_region {
	uint32_t pid;
	uint64_t start, end;
};

struct image_file {
	const char *name;
	uint64_t size;
};

struct manifest {
	uint32_t version;
	const char *id;
	const char *created;
	const char *hostname;
	struct profile profile;
	/* It holds only memory, for a later dump to build on. */
	bool pre_dump;
	bool has_parent;
	bool terminal;
	bool outside_network;
	bool outside_pid;
	/* CLONE_NEW flags: see entered_namespaces.c. */
	uint32_t entered_namespaces;
	bool joins_users;
	/* A restore needs these again. */
	bool tcp_established;
	bool tcp_close;
	/* Whether it has TCP connections, all with both ends inside. */
	bool tcp_inside;
	bool external_unix_sockets;
	bool file_locks;
	enum cgroup_mode cgroup_mode;
	/* What it used, page cache included. */
	uint64_t tasks;
	uint64_t memory;
	/* The memory that it needs once it is restored, where its processes may share none. */
	uint64_t needed_memory;
	/* The allowed names whose addresses it knows. */
	string_list looked_up;
	/* With injected headers: the relay's key, and the certificates that its programs trust. */
	const char *relay_identity;
	/* See kernel_files.h: by path, the size and the time of each program in use. */
	string_map programs;
	optional_u32 root_attributes;
	ARRAY(struct outside_mount) mounts;
	ARRAY(struct held_file) held_files;
	ARRAY(struct held_listener) listeners;
	ARRAY(struct numbered_file) numbered_files;
	ARRAY(struct outside_file) descriptors;
	ARRAY(struct lent_region) lent_regions;
	ARRAY(struct image_file) files;
};

extern const struct schema manifest_schema;

/* The size of CRIU's files in a folder. */
uint64_t image_size(int dir);

/* Marks the image in `dir` as incomplete, and removes what an earlier dump left there. */
int image_clear(int dir, struct error *err);

/* Lists CRIU's files, waits until they are on disk, and then does the same for the manifest. */
int image_seal(struct arena *arena, int dir, struct manifest *manifest, struct error *err);

/* Reads the manifest, and checks each file against it, those of earlier dumps too. */
int image_read(struct arena *arena, const char *path, struct manifest *manifest, struct error *err);

int image_copy(struct arena *arena, const char *from, const char *to, struct error *err);
