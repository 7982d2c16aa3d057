/* Containers made after the pattern of another: a fork, a pool's member, a salvaged session. */
#pragma once

#include "runtime/lifecycle/checkpoint.h"
#include "sandbox/session/session.h"

/* All that is stored of a container, and is not its own alone. */
struct blueprint {
	const char *bundle;
	bool systemd_cgroup;
	struct oci_config *config;
	struct profile *profile;
	bool has_door;
	change_list changes;
	/* NULL unless it is a session. */
	struct session_settings *session;
};

extern const struct schema blueprint_schema;

/* `settings` may be NULL. */
int blueprint_take(struct container *container, const struct session_settings *settings,
		   struct blueprint *blueprint, struct error *err);

/* Pure. Refuses a config whose clones would share a namespace, or anything that they can write. */
int clone_check_separable(const struct oci_config *config, struct error *err);

/* For the blueprint's config under a new id, with a cgroup of its own. */
struct create_request clone_request(struct arena *arena, const struct blueprint *blueprint,
				    const char *root, const char *id);

struct clone_order {
	struct session_address address;
	const char *image;
	/* NULL for none. */
	const int *output;
	/* As in struct restore_request. */
	bool is_spare;
};

/* It comes back running and locked, with its id as its host name, and reseeded if a session. */
int clone_restore(struct arena *arena, const struct blueprint *blueprint,
		  const struct clone_order *order, struct session *clone, struct error *err);

/* After a failure: destroys and closes it, whatever lock is held, and can only warn. */
void container_abandon(struct container *container);

/*
 * A copy has a host name of its own, which the /etc/hosts that all sandboxes share cannot know. So
 * this gives a session its own file. Needs root. A failure is only a warning.
 */
void session_learn_host_name(const struct container *container);

/* Fills the writable folders of a container that has yet to start from a hibernation's image. */
int salvage_files(const struct container *fresh, const struct plan *plan, const char *image,
		  struct error *err);
