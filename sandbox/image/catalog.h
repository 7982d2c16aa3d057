/*
 * What the store holds of images:
 *
 *	names/HASH	a name, and the id that it stands for
 *	contents/ID/	image.json, the image's passwd and group, and leases/
 *	layers/KEY/	an unpacked layer, with its size in KEY.size
 *	drafts/		pulls under way, and what is being removed
 *
 * Things are made in drafts/ and renamed into place under the catalog's lock, and leave the same
 * way. Whoever uses a content, a layer or a draft holds a lock on its folder. Readers need no
 *other.
 */
#pragma once

#include "base/schema.h"
#include "sandbox/image/image.h"

#define CATALOG_VERSION 1
#define CONTENT_FILE "image.json"
#define LEASE_FOLDER "leases"
#define SIZE_SUFFIX ".size"
/* Of an id and of a layer's key: a SHA-256 in hex. */
#define KEY_LENGTH 64
/* An image's ids are below this. */
#define IMAGE_IDS 65536
#define MAX_ACCOUNT_BYTES (4 << 20)

struct catalog {
	struct arena *arena;
	const char *path;
	int dir;
};
// clang-format off
#define NO_CATALOG {.dir = -1}
// clang-format on

struct name_record {
	uint32_t version;
	const char *name;
	const char *id;
	/* What skopeo was given. */
	const char *source;
	const char *pulled;
};

struct content_record {
	uint32_t version;
	/* Of its config. */
	const char *digest;
	uint64_t size;
	string_list layers;
	oci_id_map uids;
	oci_id_map gids;
	string_list env;
	const char *working_folder;
	const char *user;
};

extern const struct schema name_record_schema, content_record_schema;

/* Unless it `makes` one, -ENOENT where there is none. */
int catalog_open(struct arena *arena, bool makes, struct catalog *catalog, struct error *err);
void catalog_close(struct catalog *catalog);
#define auto_catalog __attribute__((cleanup(catalog_close)))

/* Returns a descriptor that holds the lock. */
int catalog_lock(const struct catalog *catalog, struct error *err);

/* Returns a descriptor of the folder that is at `path` now, with that flock(), or a negative errno.
 */
int catalog_hold(const struct catalog *catalog, const char *path, int lock, int64_t deadline);
/* The same, shared, with the usual deadline. */
int catalog_share(const struct catalog *catalog, const char *path);

/* The entries of a folder, sorted. Returns 0 or a negative errno. */
int catalog_entries(const struct catalog *catalog, const char *folder, string_list *entries);

/* Of any depth, modes and owners. */
int catalog_remove(const struct catalog *catalog, const char *path, struct error *err);

bool is_key(const char *text);

/* The file in names/ of a name as somebody typed it. */
const char *catalog_name_file(struct arena *arena, const char *name);
/* Each gives -ENOENT if there is none. */
int catalog_read_name(const struct catalog *catalog, const char *file, struct name_record *record,
		      struct error *err);
int catalog_find_name(const struct catalog *catalog, const char *name, struct name_record *record,
		      struct error *err);
int catalog_read_content(const struct catalog *catalog, const char *id,
			 struct content_record *record, struct error *err);

/* Who has leased a content. Forgets those whose folder is gone. Returns 0 or a negative errno. */
int leases_read(const struct catalog *catalog, const char *id, string_list *users);

/* Removes the contents and layers that nothing refers to, and what killed commands have left. */
int catalog_collect(const struct catalog *catalog, struct error *err);
