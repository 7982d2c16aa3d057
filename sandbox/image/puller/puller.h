/*
 * runcage-pull, which sandbox/image/pull.h starts. It copies and hashes an image's bytes, and
 * leaves all parsing of them to workers without privileges.
 */
#pragma once

#include <nettle/sha2.h>

#include "base/worker.h"
#include "sandbox/image/catalog.h"

#define MAX_LAYERS 128
#define DIGEST_PREFIX "sha256:"
/* In the draft: what skopeo writes, and what becomes the content. Layers lie there by their keys.
 */
#define DOWNLOAD "download"
#define NEW_CONTENT "content"

struct layer {
	/* In hex: the digests of the file that skopeo wrote, and of the tar archive in it. */
	const char *blob;
	const char *diff_id;
	const char *key;
	/* Its folder, from the catalog's. */
	const char *path;
	bool is_new;
	uint64_t size;
};

struct pull {
	struct arena *arena;
	struct catalog catalog;
	const char *source;
	const char *name;
	int64_t stall_ms;
	/* Its locked folder, and the path of that from the catalog's. */
	int draft;
	const char *draft_path;
	int interrupts;
	/* In which the unpacking worker is root. */
	int user_namespace;
	/* How long it has waited since the last progress, and when it last reported that. */
	int64_t waited_ms;
	int64_t reported;
	const char *id;
	struct content_record content;
	ARRAY(struct layer) layers;
	/* What the rest of the layers may unpack to. */
	uint64_t allowance;
};

/* What a worker ends with. */
struct outcome {
	struct error err;
	uint64_t size;
	/* Where the worker sends it. */
	int socket;
};

/* watch.c */

PRINTF_LIKE(2) void pull_report_progress(struct pull *pull, const char *format, ...);
/* Fails if the disk has no more than its reserve. */
int pull_check_room(const struct pull *pull, struct error *err);
/* Waits a moment for `fd`, and returns whether it is ready. Fails if the pull should not go on. */
int pull_poll(struct pull *pull, int fd, short events, struct error *err);
/* Until it is ready. */
int pull_wait(struct pull *pull, int fd, short events, struct error *err);

/* A worker's job returns 0 or a negative errno, and may set `outcome->size`. */
typedef int pull_job(const void *context, struct outcome *outcome);
int pull_start_worker(pull_job *job, const void *context, struct fd_list kept,
		      struct worker *worker, struct error *err);
/* `size` may be NULL. */
int pull_await_worker(struct pull *pull, const struct worker *worker, uint64_t *size,
		      struct error *err);

/* draft.c */

/* Waits for another pull of the same name, if there is one. */
int draft_claim(struct pull *pull, struct error *err);
/* Finds which layers are there already, and keeps those from being removed. */
int draft_find_layers(struct pull *pull, struct error *err);
int draft_commit(struct pull *pull, struct error *err);

/* download.c */

int download(struct pull *pull, struct error *err);

/* manifest.c */

const char *digest_finish(struct arena *arena, struct sha256_ctx *hash);
/* Fills the id, the layers and what the config gives of the content. */
int manifest_read(struct pull *pull, struct error *err);

/* jail.c */

int jail_make_namespace(struct pull *pull, struct error *err);

/* The view of the image that a worker gets as its root. */
struct jail {
	const struct pull *pull;
	/* How many layers it has. The next one, if it `writes`, takes the changes. */
	size_t lower;
	bool writes;
	/* For root: the catalog, with its ids mapped. */
	int tree;
};
int jail_prepare(const struct pull *pull, size_t lower, bool writes, struct jail *jail,
		 struct error *err);
void jail_close(struct jail *jail);
#define auto_jail __attribute__((cleanup(jail_close)))
/* Starts a worker that does `job` in there, with no descriptor but `file` and its socket. */
int jail_start(const struct jail *jail, pull_job *job, const void *context, int file,
	       struct worker *worker, struct error *err);
/* For a worker that needs no file: it can only read and write what it has open. */
int jail_enter_empty(struct error *err);

/* layer.c, entries.c, accounts.c */

int layer_unpack(struct pull *pull, struct layer *layer, struct error *err);

struct unpacking {
	/* A tar archive. */
	int input;
	uint64_t allowance;
	/* Whether files can have other owners than root. */
	bool has_ids;
};
/* Applies a layer to the root of this process. */
int entries_apply(const struct unpacking *unpacking, uint64_t *size, struct error *err);

#define FREE_ALLOWANCE (2ULL << 30)
#define ALLOWANCE_FACTOR 100
#define refuse_bomb(err)                                                                           \
	fail_saying(err, -EFBIG, "the image unpacks to more than %llu GiB plus %d times its size", \
		    FREE_ALLOWANCE >> 30, ALLOWANCE_FACTOR)

/* Puts the image's /etc/passwd and /etc/group in the new content. */
int accounts_copy(struct pull *pull, struct error *err);
