/* state.json: what a container is made of. It is written first, and `delete` undoes it all. */
#pragma once

#include "base/process.h"
#include "runtime/checkpoint/open_files.h"
#include "runtime/linux/cgroup/cgroup.h"
#include "spec/profile.h"

#define RECORD_VERSION 1

/* A file beside it that overrules `asleep`, which SIGKILL cannot wait for the lock to change. */
#define KILLED_MARK "killed"
/* Another, where the init's parent, such as the keeper, writes its exit status. */
#define EXIT_STATUS_NAME "exit-status"

typedef ARRAY(int) int_list;

/* See hibernation.h. All zero until a container first sets out to hibernate. */
struct hibernation {
	bool asleep;
	/* Whether it is so only for being idle, and may be woken unasked. */
	bool dozes;
	const char *image;
	const char *criu;
	struct process_identity holder;
	struct process_identity parent;
	/* The holder's descriptors, as in struct surroundings. */
	int_list namespaces;
	int_list inherited;
	int_list files;
	int_list listeners;
	/* How many resumes have failed for a cause that may last, and when the first did. */
	uint32_t doubts;
	int64_t doubted_since;
};

/* What the monitor does to a container that has been forgotten. */
struct timers {
	/* Unless 0, it is paused after this long without use: see runtime/monitor/idle.c. */
	uint64_t idle_pause_ms;
	/* The deadline at which it is killed and deleted. */
	optional_i64 ends_at;
	/* For that pause. May be NULL. */
	const char *criu;
};

struct record {
	uint32_t version;
	const char *bundle;
	const char *rootfs;
	const char *created;
	/* While there is no init, the container is being made for as long as this lives. */
	struct process_identity creator;
	struct process_identity init;
	struct cgroup cgroup;
	/* The limits that this host could not apply. */
	string_list unenforced;
	/* For `start` to print. */
	string_list warnings;
	/* These two as in struct create_request. */
	string_list leases;
	uint32_t namespace_owner;
	/* Unless NULL, a link to its image while it hibernates, which then outlasts a reboot. */
	const char *image_link;
	/* The resctrl folders to remove, and the one that `exec` joins. */
	string_list resctrl_made;
	const char *resctrl_group;
	/* Whether an engine's process, which would take a dump for an exit, waits on the init. */
	bool foreign_monitor;
	bool systemd_cgroup;
	bool no_pivot;
	bool no_new_keyring;
	/* Whether the root file system is mounted in the caller's own mount namespace. */
	bool mounted_on_host;
	/* If so, the id of the mount that was at `rootfs` before. */
	uint64_t covered_mount;
	/* What `start` and `delete` would otherwise have to read the config and the profile for. */
	bool loopback_only;
	bool has_hooks;
	bool has_door;
	enum profile_isolation isolation;
	/* What an older record has in its place. */
	bool in_gvisor;
	/* Whether it has to have a monitor: see notice.h. */
	bool monitored;
	/* Whether that waits for `creator` to say how it ended, as it does if it is `tied_to`. */
	bool attended;
	/* Whether that answers the calls of chmod_helper.h. */
	bool serves_chmod;
	struct timers timers;
	/* Whether CRIU is still making its init. */
	bool restoring;
	inherited_list inherited;
	/* The process that its init is not to outlive, if any. */
	struct process_identity tied_to;
	struct hibernation hibernation;
};

int record_read(struct arena *arena, int dir, struct record *record, struct error *err);
int record_write(int dir, const struct record *record, struct error *err);
bool record_is_missing(int dir);

/* Whether its root was made for it alone, and goes with it. */
static inline bool record_leases_root(const struct record *record)
{
	return string_list_has(&record->leases, record->rootfs);
}

/* The first record has no init, but all else that `delete` needs, should a later be damaged. */
void record_keep_first(int dir);
int record_read_first(struct arena *arena, int dir, struct record *record, struct error *err);
