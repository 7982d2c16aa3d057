/*
 * A session *waits* when a reboot has ended its container, and its home has a dump or a disk to
 * make another from. Its id stays taken, and whoever names it brings it back.
 */
#pragma once

#include "sandbox/session/blueprint.h"
#include "sandbox/session/session.h"

struct waiting_session {
	const char *id;
	const char *created;
	/* Or else only its files. */
	bool has_memory;
	/* When its lifetime is up, as a deadline. */
	optional_i64 ends_at;
	/* Empty, as is `created`, if what is stored of it is damaged. */
	struct blueprint blueprint;
};
typedef ARRAY(struct waiting_session) waiting_list;

bool session_find_waiting(struct arena *arena, const char *root, const char *id,
			  struct waiting_session *waiting);

/* Sorted, and without those that are damaged. It also clears away what nothing refers to. */
int session_list_waiting(struct arena *arena, const char *root, waiting_list *list,
			 struct error *err);

/* Succeeds at once if no such session waits. After a failure, it still does. */
int session_bring_back(struct arena *arena, const struct session_address *address,
		       struct error *err);

/*
 * Follows the opening and locking of a container, whose result was `opened`. If a session waits
 * under that id, it is brought back, and opened and locked in its place.
 */
int session_reopen_after_reboot(const struct session_address *address, enum container_lock lock,
				struct container *container, int opened, struct error *err);

int session_check_not_waiting(struct arena *arena, const char *root, const char *id,
			      struct error *err);

/* container_check_unused() and container_delete(), for an id that may be a waiting session's. */
int session_check_unused(struct arena *arena, const char *root, const char *id, struct error *err);
int session_delete(struct arena *arena, const char *root, const char *id, bool force,
		   struct error *err);

/* A hibernation_saver: copies a disk that is in memory to DISK_NAME in the dump's folder. */
int session_save_files(const struct container *container, struct error *err);

/* After container_update(), which is to outlast a reboot. Free for what is no session. */
int session_store_config(struct container *container, struct error *err);
