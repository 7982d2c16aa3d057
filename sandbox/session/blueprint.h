/* All that is stored of a container and is not its own alone, from which others can be made. */
#pragma once

#include "runtime/lifecycle/lifecycle.h"
#include "sandbox/root/root.h"
#include "sandbox/session/settings.h"

/* What a session's config was made from. */
struct origin {
	/* As it was before the options. */
	struct profile *profile;
	/* Where the root's mounts come from, or NULL for the host, and those, by their places. */
	const char *rootfs;
	string_map binds;
	/* As --account has it. */
	const char *account;
};

struct blueprint {
	const char *bundle;
	bool systemd_cgroup;
	struct oci_config *config;
	struct profile *profile;
	bool has_door;
	change_list changes;
	/* NULL unless it is a session. */
	struct session_settings *session;
	/* Empty for a bundle, and for a session that has no home. */
	struct origin origin;
};

extern const struct schema blueprint_schema;

/* `settings` may be NULL. The blueprint's have no --output, and a lifetime that has not begun. */
int blueprint_take(struct container *container, const struct session_settings *settings,
		   struct blueprint *blueprint, struct error *err);

/* With a list of mounts of its own. */
struct oci_config *blueprint_copy_config(struct arena *arena, const struct oci_config *original);

/*
 * For one that may be of another boot or state root: gives it a root from the cache of
 * `state_root`, which `root` holds, and this build's init if its own is gone. With `rebinds`, it
 * gets that init in any case, and the mounts of the host's programs as they are now, which
 * processes that are restored could not do with.
 */
int blueprint_renew(struct arena *arena, struct blueprint *blueprint, const char *state_root,
		    bool rebinds, struct sandbox_root *root, struct error *err);

/* A session as its home or a snapshot has it. */
struct saved_session {
	uint32_t version;
	const char *id;
	const char *created;
	/* The release of the kernel that it ran on. */
	const char *kernel;
	struct blueprint blueprint;
};

#define SAVED_SESSION_FILE "saved-session.json"

/* -ENOENT if the folder has none. */
int saved_session_read(struct arena *arena, const char *folder, struct saved_session *saved,
		       struct error *err);
int saved_session_write(struct arena *arena, const char *folder, struct saved_session saved,
			struct error *err);
bool saved_session_has_this_kernel(const struct saved_session *saved);
