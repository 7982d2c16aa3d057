/* OCI images in the store: pulled by skopeo, and unpacked once into layers that sandboxes share. */
#pragma once

#include "spec/config.h"

struct image {
	/* Names this content for as long as it is leased, whatever becomes of its name. */
	const char *id;
	/* What it was opened by, for messages. */
	const char *name;
	/* The one folder that holds the layers of all images. */
	const char *layer_folder;
	/* In there, lowest first: lower folders of an overlay, with `userxattr` unless root's. */
	string_list layers;
	/* Empty for root, whose files have the image's own ids. Otherwise, the ids that they have.
	 */
	oci_id_map uids;
	oci_id_map gids;
	/* From its config. The last two are NULL where it has none. */
	string_list env;
	const char *working_folder;
	const char *user;
	/* Keeps it from being deleted until it is closed. */
	int lock;
};
// clang-format off
#define NO_IMAGE {.lock = -1}
// clang-format on

void image_close(struct image *image);
#define auto_image __attribute__((cleanup(image_close)))

/* Pulls it if it is missing. `progress` is a terminal to show that on, or -1. */
int image_open(struct arena *arena, const char *name, int progress, struct image *image,
	       struct error *err);
int image_open_by_id(struct arena *arena, const char *id, struct image *image, struct error *err);

/* Keeps the image for as long as `folder`, an absolute path, exists. `who` is for the refusal. */
int image_lease(struct arena *arena, const struct image *image, const char *folder, const char *who,
		struct error *err);

struct image_account {
	uint32_t uid;
	uint32_t gid;
	/* NULL for a number that has no entry. */
	const char *name;
	const char *home;
};

/* `given` is NAME or UID, perhaps with :GROUP or :GID, by the image's /etc/passwd and /etc/group.
 */
int image_find_user(struct arena *arena, const struct image *image, const char *given,
		    struct image_account *account, struct error *err);

struct pull_request {
	/* As skopeo takes it, or a registry's name. */
	const char *reference;
	/* NULL for the reference itself. */
	const char *name;
	/* For how long it may make no progress. 0 is the default. */
	uint64_t stall_ms;
	bool only_if_missing;
	/* A terminal, or -1. */
	int progress;
};

/* Gives up at a SIGINT or SIGTERM that the caller has blocked. */
int image_pull(struct arena *arena, const struct pull_request *request, struct error *err);

/* How many digits of a digest are shown. */
#define SHORT_ID 12

struct image_summary {
	const char *name;
	const char *source;
	const char *pulled;
	const char *digest;
	uint64_t size;
	size_t layers;
	string_list users;
};
typedef ARRAY(struct image_summary) image_summaries;

/* These two, like a pull, also clear away what nothing refers to. */
int image_list(struct arena *arena, image_summaries *images, struct error *err);
int image_delete(struct arena *arena, const char *name, struct error *err);
