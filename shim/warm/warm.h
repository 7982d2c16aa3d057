/*
 * Warm starts: the first container of its kind is dumped once it has made a certain file, and the
 * later ones are restored from that.
 */
#pragma once

#include "base/loop.h"
#include "runtime/state/container.h"
#include "shim/wire/task.pb-c.h"

#define WARM_ANNOTATION "org.runcage.warm-start"

struct warm {
	/* Whether it has started cold, and its kind has no image yet. */
	bool has_key;
	/* While the container is to be dumped: when to look for its file again. */
	struct timer timer;
	int64_t started;
	/* How many dumps have found it busy. */
	unsigned tries;
	/* For an init that is a zygote's child: readable once that has ended, or the zygote. */
	struct watch parent;
	struct process_identity init;
};

/*
 * All that two containers must have in common for one to start from the other's memory. `key`
 * becomes NULL for one that is to start cold, and to leave no image.
 */
int warm_make_key(struct arena *arena, const Wire__CreateRequest *request,
		  const struct profile *profile, const char **key, struct error *err);

/* The value of an option of the root's overlay, or NULL. */
const char *warm_root_option(const Wire__CreateRequest *request, const char *prefix);

/* Leaves the key in the bundle, for the dump. */
int warm_note_key(struct arena *arena, const char *bundle, const char *key, struct error *err);

struct task;
/* After a cold start with a key. */
void warm_await_file(struct task *task);
/* After a warm start. Takes the descriptor of `zygote_link` in struct restore_request. */
void warm_await_exit(struct task *task, int link);
void warm_stop(struct task *task);
