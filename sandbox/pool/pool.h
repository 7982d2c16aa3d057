/*
 * Containers that are restored from one image ahead of time, and wait frozen to be claimed.
 *
 * A pool has no process of its own. Its definition and its image are in a store on disk, and its
 * members in the state root: see folders.h. The store's folder is the pool's lock, which is shared
 * while the image is read, and exclusive while it is made or removed.
 */
#pragma once

#include "sandbox/session/session.h"

#define POOL_MAX_MEMBERS 1000

/* All that it takes to warm up again, in another process and after a reboot. */
struct pool_definition {
	uint32_t version;
	uint32_t size;
	/* The options of `pool create`, and what they were relative to. */
	string_list words;
	const char *directory;
	const char *search_path;
	const char *profile;
	const char *criu;
	bool systemd_cgroup;
};

struct pool_options {
	struct session_options session;
	optional_u64 size;
	const char *bundle;
	const char *ready;
};

struct pool {
	struct arena *arena;
	const char *root;
	const char *name;
	/* Unless NULL, used in place of the definition's. */
	const char *criu;
	/* Turns a definition's words back into options. */
	int (*parse)(struct arena *arena, const string_list *words, struct pool_options **options,
		     struct error *err);
	/* Unless NULL, is told what takes a while. */
	void (*progress)(const char *text);
	/* Whether the caller is about to end, so that a refill may stay its child. */
	bool ends_soon;
	/* As `progress` in struct sandbox_request. */
	int terminal;
	/* Whether nobody waits for the members that it restores: see priority.h. */
	bool yields;
};

struct pool_status {
	uint32_t size;
	uint32_t ready;
	/* Why the last refill failed, or NULL. */
	const char *failure;
};

/* And that the caller is root. */
int pool_check_name(const struct pool *pool, struct error *err);

/* Returns once the pool is full. A failure leaves nothing behind. */
int pool_create(const struct pool *pool, const struct pool_definition *definition,
		struct error *err);

/*
 * Makes a member the running container `id`, and starts a refill. If it is a bundle's, its
 * standard output and error go to `output`.
 */
int pool_claim(const struct pool *pool, const char *id, const int output[2], struct error *err);

/* Also starts a refill if the pool is not full, as after a reboot. */
int pool_read_status(const struct pool *pool, struct pool_status *status, struct error *err);

/* Sorted. */
int pool_list(struct arena *arena, const char *root, string_list *names, struct error *err);

/* Spares the containers that were claimed. Also takes what a killed create or delete has left. */
int pool_delete(const struct pool *pool, struct error *err);
