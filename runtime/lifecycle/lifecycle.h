/* What can be done to a container. The command line and the shim both go through these. */
#pragma once

#include "runtime/launch/launch.h"
#include "runtime/state/container.h"
#include "runtime/state/name_files.h"

#define NOTIFY_FOLDER "notify"
#define NOTIFY_PATH NOTIFY_FOLDER "/notify.sock"

struct create_request {
	const char *root;
	const char *id;
	const char *bundle;
	/* Unless NULL, used in place of the bundle's config.json, and changed. */
	struct oci_config *config;
	struct profile *profile;
	/*
	 * Unless 0, the host's user that is to own its new user namespace. The kernel counts
	 * inotify instances, queued signals and the like of all inside against that user's limits
	 * too. It has every capability there, so it has to be one that nothing runs as.
	 */
	uint32_t namespace_owner;
	bool rootless;
	bool systemd_cgroup;
	bool no_pivot;
	bool no_new_keyring;
	bool foreign_monitor;
	/* Whether its init gets a door (see struct launch_io), or has one in the image. */
	bool has_door;
	/* Whether the caller has made its root, writable and bounded, for it alone. */
	bool has_own_root;
	/* Whether to give it a NOTIFY_SOCKET, at NOTIFY_PATH in its state folder. */
	bool notify;
	/* Whether the caller stays to send NOTICE_EXITED, for which the audit log then waits. */
	bool attended;
	/*
	 * Whether the caller puts its files in, asks for approval and starts it, all by itself. Its
	 * monitor then comes with the start, so that an audit does not take those for its work.
	 */
	bool own_approval;
	/* Whether `config` is the stored one of a container under the same profile. */
	bool is_tightened;
	/*
	 * Paths that the caller has made for this container alone. From container_create() or
	 * container_restore() on they are the container's, even if that fails, and go when it does.
	 */
	string_list leases;
	/* If the caller has mounted the root as an overlay that may be replaced, its options. */
	string_list root_overlay;
	/* Unless NULL, may change the config after the profile has: for the operator's own word. */
	void (*adjust)(struct arena *arena, struct oci_config *config, void *context);
	void *context;
};

/* All that is decided about a container before anything is made. */
struct prepared_container {
	struct create_request request;
	struct oci_config *config;
	change_list changes;
	struct cgroup cgroup;
	struct plan plan;
	struct name_files name_files;
	/* Unless NULL, it is to get leased ids, and the config's root is a mapped view of this one.
	 */
	const char *unmapped_root;
};

/* Reads, tightens and plans. It has no side effect, and lists the changes even when it refuses. */
int container_prepare(struct arena *arena, const struct create_request *request,
		      struct prepared_container *prepared, struct error *err);

/*
 * Registers the container and launches its init, a child of the caller, up to where it waits for
 * container_start(). The container comes back locked. A failure leaves nothing behind. Its monitor,
 * if it needs one, is an orphan, so a subreaper has to reap children that it does not know.
 */
int container_create(struct arena *arena, const struct prepared_container *prepared,
		     const struct launch_io *io, struct container *container,
		     struct launched_process *init, struct error *err);

/* Needs the exclusive lock, and lets go of it. Returns once the program has been executed. */
int container_start(struct container *container, struct error *err);

/*
 * Returns one end of a new stream, whose other end the init gets through its door. `door` is the
 * knocking end, or -1 to take it from the init, which needs the right to trace that.
 * Under a tier's own kernel, the init may see a close only as POLLIN and a read of 0 or as EPIPE,
 * never as POLLHUP or POLLRDHUP, and has no descriptor 4.
 */
int container_connect(const struct container *container, int door, struct error *err);

struct exec_request {
	/* Tightened in place. */
	struct oci_process *process;
	/* "PATH" or "CONTROLLERS:PATH": existing cgroups beneath the container's. */
	string_list subgroups;
	/* Whether the caller has had it approved: see approval.h. */
	bool own_approval;
};

/* Needs a lock. The process is a child of the caller, and has been executed on return. */
int container_exec(struct container *container, const struct exec_request *request,
		   const struct launch_io *io, struct launched_process *process, struct error *err);

/*
 * Needs no lock. Fails with -ESRCH and "container not running". A signal other than SIGKILL wakes a
 * hibernated container, and takes and drops the lock of any that has ever hibernated.
 */
int container_kill(struct container *container, int signal, bool all, struct error *err);

/* A pause is by the freezer, or by hibernation, which moves the memory to disk. */
enum pause_way {
	/* As the profile says; freezes, with a warning, what cannot hibernate. */
	PAUSE_AS_FITS,
	PAUSE_BY_HIBERNATING,
	PAUSE_BY_FREEZING,
	/*
	 * Hibernates, for a caller that will wake it when it is wanted. Connections to its TCP
	 * ports wait. Any other pause of a container that dozes makes that a pause on purpose.
	 */
	PAUSE_BY_DOZING,
};

bool container_dozes(const struct container *container);

/*
 * Both need the exclusive lock, and update `container->record`. With CRIU they take a while, and
 * leave an orphan behind, the keeper, which a subreaper has to reap one day. `criu` may be NULL.
 */
int container_pause(struct container *container, enum pause_way way, const char *criu,
		    struct error *err);
int container_resume(struct container *container, const char *criu, struct error *err);

/* container_status() says STATUS_PAUSED for both ways; this tells them apart. */
bool container_is_hibernated(const struct container *container);

/* Needs the exclusive lock. Ends whatever still runs, and removes all that the record lists. */
int container_destroy(struct container *container, struct error *err);

/* Unmounts and removes each, the last first. For those of a container that is never made. */
int leases_return(const string_list *leases, struct error *err);

/* `delete`. With `force` it also takes a container that runs, is damaged or does not exist. */
int container_delete(const char *root, const char *id, bool force, struct error *err);

/* Needs the exclusive lock. `resources` holds only what is to change, and is tightened first. */
int container_update(struct container *container, struct oci_resources *resources,
		     struct error *err);
/* Needs the exclusive lock. Either schema may be NULL. */
int container_update_intel_rdt(struct container *container, const char *l3_cache_schema,
			       const char *mem_bw_schema, struct error *err);

/* Pure. Fills in what `update` leaves out of the values that the kernel takes only together. */
void resources_complete(struct oci_resources *update, const struct oci_resources *present);

/* Pure. Puts what is set in `update` into `present`, except for the device rules. */
void resources_merge(struct arena *arena, struct oci_resources *present,
		     const struct oci_resources *update);

/* Needs a lock, and a container that runs. Has its monitor keep these from now on. */
int container_set_timers(struct container *container, struct timers timers, struct error *err);

/*
 * Needs the exclusive lock, and a container that runs with injected headers. Gives it these hosts
 * and files in place of its own, and cuts its connections. A new name takes a new authority.
 */
int container_set_egress(struct container *container, const string_list *hosts,
			 const string_map *header_files, struct error *err);

/*
 * Needs the exclusive lock. Ends the monitor of a frozen container, whose thaw starts another. One
 * that will only keep timers is started now instead, so that the thaw does not wait for it.
 */
int container_release(struct container *container, bool gets_timers, struct error *err);

/*
 * container_move() to the id that it keeps, for one that is released or has not started. Its
 * time limit, its egress and its audit log start under that id.
 */
int container_adopt(struct container *container, const char *root, const char *id,
		    struct timers timers, struct error *err);

/* The plan of a container that exists, from what is stored of it. */
int container_replan(struct container *container, struct plan *plan, struct error *err);

/* Names the limits that the host could not apply, as container_create() has done once. */
void container_warn_of_limits(const struct container *container);

/* What this build understands, in the OCI's form. `criu` is the choice of that program, or NULL. */
struct json *features_describe(struct arena *arena, const char *criu);
