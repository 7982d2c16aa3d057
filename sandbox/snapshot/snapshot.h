/* A session's memory and files at one instant, kept under a name, to open other sessions from. */
#pragma once

#include "sandbox/session/session.h"

/* The session goes on. Where its memory cannot be saved, its disk alone is, with a warning. */
int snapshot_take(struct arena *arena, const struct session_address *address, const char *name,
		  bool with_memory, struct error *err);

/* The options that count beside --snapshot. For all else, and where not given, the snapshot's do.
 */
#define SNAPSHOT_OPTIONS                                                                      \
	"--snapshot= --idle-pause= --lifetime= --python= --input= --output= --json= "         \
	"--timeout= --cpu-time= --max-output= --memory= --cpus= --pids= --audit= --approve= " \
	"--approve-with= --approve-timeout= --isolation= --microvm-emulate= --max-files="

/* session_start() for `options` that name a snapshot. */
int snapshot_open(struct arena *arena, const struct sandbox_request *request,
		  const struct session_options *options, const char *criu, struct session *session,
		  struct error *err);

struct snapshot_summary {
	const char *name;
	/* The id of the session that it was taken of. */
	const char *session;
	const char *created;
	/* NULL for none. */
	const char *image_name;
	bool has_memory;
	/* The room that it takes, without the image's layers. */
	uint64_t bytes;
};
typedef ARRAY(struct snapshot_summary) snapshot_list;

/* Sorted. A damaged one is a warning. Clears away what a killed command has left. */
int snapshots_list(struct arena *arena, snapshot_list *list, struct error *err);

/* Keeps it from being deleted for as long as `pool_store`, a folder, exists. */
int snapshot_pin(struct arena *arena, const char *name, const char *pool_store, struct error *err);

int snapshot_delete(struct arena *arena, const char *name, struct error *err);
