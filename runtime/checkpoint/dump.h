/* Has CRIU write a container's processes to an image. */
#pragma once

#include "runtime/checkpoint/open_files.h"
#include "runtime/checkpoint/surroundings.h"

#define DUMP_LOG_NAME "dump.log"
#define DUMP_STATISTICS_NAME "stats-dump"
/* The same dump may succeed without a zygote. */
#define DUMP_CANNOT_LEND (-EMEDIUMTYPE)
/* It may succeed once a TCP connection has ended. */
#define DUMP_IS_CONNECTED (-EISCONN)

struct dump {
	struct arena *arena;
	const struct criu_options *options;
	const char *id;
	const struct plan *plan;
	const struct cgroup *cgroup;
	pid_t init;
	/* Of its user namespace, or 0. */
	uid_t namespace_owner;
	const inherited_list *inherited;
	string_list looked_up;
	const char *relay_identity;
	/* For a hibernation, gets what the image leaves outside. Otherwise NULL. */
	struct surroundings *kept;
	/* Whether that includes the listeners of listeners.h. */
	bool keeps_listeners;
	/* If set, a connection to the zygote that gets the regions in place of the image. */
	OPTIONAL(int) zygote;
	/* Unless NULL, asked for room before the dump, and whenever the image outgrows that. */
	int (*claim_room)(void *context, uint64_t bytes, struct error *err);
	/* Unless NULL, called when the image is on disk and the processes are about to be ended. */
	int (*commit)(void *context, struct error *err);
	void *context;
};

/* The memory of a cgroup that the host cannot take back. */
struct held_memory {
	uint64_t total;
	/* The part of that which is private to its processes. */
	uint64_t anonymous;
	uint64_t limit;
};

struct held_memory memory_held(const struct cgroup *cgroup);

/*
 * A process that is not the init's descendant, such as one from `exec`, fails it with -EBUSY.
 * Whatever is not ended is left frozen or running as it was.
 */
int dump_container(const struct dump *dump, struct error *err);
