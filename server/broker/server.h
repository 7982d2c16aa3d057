/* What the operator has given the server. It is read once, and every worker inherits it. */
#pragma once

#include "cli/pool.h"
#include "cli/serve.h"

/* How much of its owner an id has, so that a key's sandboxes are counted without being read. */
#define OWNER_TAG_LENGTH 8
/* A name that never resolves: see make_egress_changeable(). */
#define PLACEHOLDER_HOST "headers.invalid"

struct template
{
	const char *name;
	struct pool_options *options;
	/* NULL without one. */
	const char *pool;
	bool is_built_in;
	/* With the options over it: the most that a sandbox may have. */
	struct profile profile;
	struct call_limits limits;
	uint64_t idle_ms;
};

struct server {
	/* Its options are a struct serve_options, unless there is `only`. */
	const struct invocation *call;
	/* The SHA-256 of each key, in hex, which is how a sandbox names its owner. */
	string_list owners;
	ARRAY(struct template) templates;
	/* In the store. It is one state root's. */
	const char *folder;
	uint64_t quota, capacity, replica;
	string_list peers;
	/* For `mcp`: the one session, which every worker has all access to. */
	const char *only;
};

/* secrets.c */

/* SHA-256 in hex. */
const char *digest_of(struct arena *arena, const char *text);
const char *random_hex(struct arena *arena, size_t digits);
/* Its time depends only on the lengths. NULL equals nothing. */
bool secret_equals(const char *given, const char *secret);
/* As the SDK signs the URL of a file. */
const char *signature_of(struct arena *arena, const char *text);

/* keys.c */

int keys_read(struct server *server, const char *path, struct error *err);
/* Gives the key that it has made, at this start or an earlier one. */
int keys_provide(struct server *server, const char **key, struct error *err);
/* The number of that owner, or -1. */
int keys_find(const struct server *server, const char *owner);

/* templates.c */

/* Reads the working directory, if `has_folder`. */
int templates_read(struct server *server, bool has_folder, struct error *err);
const struct template *template_find(const struct server *server, const char *name);

/* warmth.c */

/* Tries each template or fills its pool, and deletes the pools of earlier templates. */
int templates_warm_up(const struct server *server, struct error *err);
int templates_delete_pools(const struct server *server, struct error *err);

/* peers.c */

/* [HOST:]PORT, with an IPv6 address in brackets. */
int split_address(struct arena *arena, const char *text, char **host, char **port,
		  struct error *err);

/* broker.c */

struct front_launch {
	string_list arguments;
	/* By enum front_descriptor. The broker's own is filled in. */
	struct fd_list fds;
	/* Unless NULL, called when the first one takes requests. */
	void (*ready)(void *context);
	void *context;
};

/* Returns at SIGTERM or SIGINT, or with `only` when the front ends. No worker is left by then. */
int broker_run(const struct server *server, struct front_launch *front, struct error *err);
