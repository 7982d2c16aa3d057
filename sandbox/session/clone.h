/*
 * Containers made from a blueprint: a fork, a pool's member, a session from a snapshot, and one
 * that takes the place of a session whose container is lost.
 */
#pragma once

#include "runtime/lifecycle/checkpoint.h"
#include "sandbox/session/blueprint.h"
#include "sandbox/session/session.h"

/* Pure. Refuses a config whose clones would share a namespace, or anything that they can write. */
int clone_check_separable(const struct oci_config *config, struct error *err);

struct clone_order {
	struct session_address address;
	/* Of its memory. */
	const char *image;
	/* NULL for none. */
	const int *output;
	/* As in struct restore_request. */
	bool is_spare;
	/* Where the blueprint has a disk: the one to copy, or NULL for the one in `home`. */
	const char *disk;
	/* Unless NULL, the home to use, and the leases that the clone gets for it. */
	const char *home;
	string_list leases;
	/* Whether it is the same session as before, with its host name and its random numbers. */
	bool is_original;
	/* The name of its zygote. NULL is that of the image. */
	const char *zygote;
	bool shares_nothing;
};

/* It comes back running and locked, with its id as its host name, and reseeded if a session. */
int clone_restore(struct arena *arena, const struct blueprint *blueprint,
		  const struct clone_order *order, struct session *clone, struct error *err);

/* A session with the files alone: the disk's, or else the image's. It has yet to be started. */
int clone_create(struct arena *arena, const struct blueprint *blueprint,
		 const struct clone_order *order, struct session *clone, struct error *err);

/*
 * clone_restore() of a session that was saved long ago, perhaps. Where there is no image, or its
 * memory can never come back, it starts with the files alone, and a warning. The blueprint in
 * `saved` is then the one that it has started with.
 */
int clone_saved(struct arena *arena, struct saved_session *saved, const struct clone_order *order,
		struct session *clone, struct error *err);

/* Gives a session a home if it has none and can hibernate. A failure is only a warning. */
void session_add_home(struct arena *arena, struct create_request *create);

/* Does nothing if `home` is NULL. An `origin` of NULL leaves the one that is there. */
int session_save_blueprint(struct container *container, const struct session_settings *settings,
			   const struct origin *origin, const char *home, struct error *err);

/* Writes its settings, and its blueprint if it has a home. */
int session_store(struct session *session, const struct origin *origin, struct error *err);

/* Needs a lock. Has it outlast a reboot under the id that it has now. A failure is a warning. */
void session_name_home(struct session *session);

/* The last step in making a session that is no template: that, and its timers. */
int session_establish(struct session *session, const char *criu, struct error *err);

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
