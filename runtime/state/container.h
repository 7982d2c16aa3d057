/* A container as it is stored: one folder of the state root, with a lock. */
#pragma once

#include "runtime/state/record.h"
#include "runtime/tiers/tiers.h"
#include "spec/tighten.h"

#define DEFAULT_STATE_ROOT "/run/runcage"
/* In a state root. The containers beneath it are spares, of which no user knows. */
#define POOLS_FOLDER ".pools"

struct container {
	struct arena *arena;
	const char *root;
	const char *id;
	/* Its folder, which is also the lock. */
	int dir;
	struct record record;
	/* The effective config and the profile: NULL until container_read_config(). */
	struct oci_config *config;
	struct profile *profile;
	/* If above 0, the init's seccomp listener, which waits here for the monitor. */
	int listener;
	/* Unless NULL, the two descriptors to which that is to copy monitor_fifos. */
	const int *output;
	/* What only the caller of container_destroy() knows of its end: see history.h. */
	optional_int exit_status;
	const char *start_failure;
	bool is_cut_short;
};

// clang-format off
#define NO_CONTAINER {.dir = -1}
// clang-format on

static inline const struct tier *container_tier(const struct container *container)
{
	return tiers[container->record.isolation];
}

/* Also unlocks. `auto_container struct container container = NO_CONTAINER;` */
void container_close(struct container *container);
#define auto_container __attribute__((cleanup(container_close)))

/* Whatever changes a container locks it. Readers do not, so a hook can ask for its state. */
enum container_lock {
	UNLOCKED,
	LOCK_SHARED,
	LOCK_EXCLUSIVE
};

/* Fails with -ENOENT and "container ID does not exist". */
int container_open(struct arena *arena, const char *root, const char *id, enum container_lock lock,
		   struct container *container, struct error *err);

/* Opens only the folder, for one whose record is not there yet, or is damaged. */
int container_open_folder(struct arena *arena, const char *root, const char *id,
			  struct container *container, struct error *err);

/* Takes the lock and reads the record again, or lets go of it. */
int container_lock(struct container *container, enum container_lock lock, struct error *err);
void container_unlock(struct container *container);

/* Before a shared lock that is held for long: lets those pass who wait for the exclusive one. */
void container_wait_in_queue(const struct container *container);

/* Whether its folder has been removed since it was opened. */
bool container_is_deleted(const struct container *container);

int container_read_config(struct container *container, struct error *err);
int container_read_changes(struct container *container, change_list *changes, struct error *err);
/* The profile, and what it changed. */
int container_write_origins(struct container *container, const change_list *changes,
			    struct error *err);
int container_write_config(struct container *container, struct error *err);
int container_write_record(struct container *container, struct error *err);

int container_check_id(const char *id, struct error *err);

/* Refuses early an id that is invalid or taken. Making the container is what decides. */
int container_check_unused(struct arena *arena, const char *root, const char *id,
			   struct error *err);
int container_fail_taken(const char *id, struct error *err);

/* Needs the exclusive lock. Gives it another id in one step, or fails if that is taken. */
int container_move(struct container *container, const char *root, const char *id,
		   struct error *err);

/* The ids in a state root, sorted. A root that does not exist has none. */
int container_list(struct arena *arena, const char *root, string_list *ids, struct error *err);

enum container_status {
	STATUS_CREATING,
	STATUS_CREATED,
	STATUS_RUNNING,
	STATUS_PAUSED,
	STATUS_STOPPED,
};

enum container_status container_status(const struct container *container);
const char *container_status_name(enum container_status status);

/* The OCI state, for `state` and for hooks. It has annotations if the config was read. */
struct json *container_state(const struct container *container, enum container_status status);

/*
 * Why a container was ended by something other than its own program, or has lost a process that
 * served it. It is noted before the kill, so a call that holds a lock can still read it afterwards.
 */
struct ending {
	/* As a verdict names it, such as "timeout". Empty if no limit is the cause. */
	char limit[32];
	char message[224];
};

/* Needs no lock. `limit` may be NULL. It replaces an earlier note, unless that names a limit. */
void container_note_ending(const struct container *container, const char *limit,
			   const char *message);

/* False, with `ending` empty, if nothing was noted and the tier's kernel has not crashed. */
bool container_read_ending(const struct container *container, struct ending *ending);
