/* What several of the lifecycle's files need, and no layer above it. */
#pragma once

#include "runtime/checkpoint/dump.h"
#include "runtime/lifecycle/lifecycle.h"
#include "runtime/state/notice.h"
#include "runtime/state/secrets.h"

/* The name of the cgroup of a config that gives no path. */
const char *container_cgroup_name(struct arena *arena, const char *root, const char *id);

uint64_t container_grantable_capabilities(const struct oci_config *config);

/* Applies the profile's `userNamespace` to a tightened config. It has no side effect. */
int user_namespace_provide(struct arena *arena, struct prepared_container *prepared,
			   struct error *err);
/* Leases the ids of a user namespace that it has added, and puts them in the config. */
int user_namespace_lease(struct arena *arena, struct prepared_container *prepared,
			 struct error *err);

/* In the container's folder, unless the caller's own mount is replaced. */
#define MAPPED_ROOT_NAME "root"
/* Sets `unmapped_root`, and the config's root to where mapped_root_mount() will put that. */
void mapped_root_choose(struct arena *arena, struct prepared_container *prepared);
int mapped_root_mount(struct arena *arena, const struct prepared_container *prepared,
		      struct error *err);

/* Has it approved, takes the id and stores what is to be made. The container comes back locked. */
int container_register(struct arena *arena, const struct prepared_container *prepared,
		       const struct launch_io *io, struct container *container, struct error *err);
/* Returns the `result` of making it, and after a failure leaves nothing of it or of its init. */
int container_settle(struct container *container, struct launched_process *init, int result,
		     const struct error *err);

/* The steps of container_create() and container_start() between which a restore has work. */
int container_launch_init(struct container *container, const struct plan *plan,
			  const struct launch_io *io, struct launched_process *init,
			  struct error *err);
/* Keeps the lock. `*init` becomes a pidfd once the start is under way. */
int container_let_pass(struct container *container, int *init, struct error *err);

/* Has all that was written to a leased root reach the disk. */
int container_sync_root(const struct container *container, struct error *err);

/* Runs the hooks of one kind that belong in the runtime's namespaces. */
int container_run_hooks(struct container *container, enum oci_hook_kind kind, struct error *err);
int container_run_create_hooks(void *container, struct error *err);

/*
 * Before a pause or a dump: sends a running init with a door a stream with nothing in it, and
 * waits a moment for it to be closed. The init lets go of whatever CRIU could not save.
 */
void container_knock(const struct container *container);

/*
 * Needs a lock, and an init. Starts its monitor if the record asks for one that it has not had yet.
 * Whatever lets the workload run calls this first.
 */
int container_ensure_monitor(struct container *container, struct error *err);

/* A launch in this container, whose callbacks get the container as their context. */
struct launch container_launch(struct container *container, const struct plan *plan,
			       const struct launch_io *io);

/* Needs the config. What an image keeps of its egress, if it has any: see struct manifest. */
void container_recall_egress(const struct container *container, string_list *looked_up,
			     const char **relay_identity);

/* Fills in all of a dump of this container but its options and what is to be kept. */
int container_describe_dump(struct container *container, struct dump *dump, struct error *err);

/*
 * Makes the cgroup, with its limits, before there is a process for it. Since a systemd scope lasts
 * only while it has one, `placeholder` may then be a child, to be ended with placeholder_end().
 */
struct placeholder {
	pid_t pid;
	int pidfd;
};
int container_make_empty_cgroup(struct container *container, const struct plan *plan,
				struct placeholder *placeholder, struct error *err);
void placeholder_end(struct placeholder *placeholder);
#define auto_placeholder __attribute__((cleanup(placeholder_end)))

/* Whether the stored record has another init than `container`, and one that may run. */
bool container_was_restored(const struct container *container);

/* Notes in the record what its processes were handed. */
void container_note_surroundings(struct container *container,
				 const struct surroundings *surroundings);

/*
 * A keeper is a process of its own session that does a job with CRIU, so that killing the command
 * does not stop the job half-way. It may then stay, with next to no memory, to hold descriptors
 * or to wait for a process.
 */
struct keeper {
	/* Released before it stays. */
	struct arena *arena;
	void *context;
	/* Adds to `kept` the descriptors that are to stay open. All others are closed. */
	int (*job)(void *context, fd_array *kept, struct error *err);
	/* Unless NULL, follows a job that succeeded. */
	void (*stay)(void *context);
};

/* Returns the job's result. */
int keeper_run(const struct keeper *keeper, struct error *err);
