/*
 * Tells a container's monitor what is being done to it, and waits until that has been taken in.
 * A container that needs a monitor and has none fails every notice, and so never runs unwatched.
 */
#pragma once

#include "runtime/state/container.h"

/* Named as in earlier releases, whose processes may still listen on it. */
#define MONITOR_SOCKET "supervisor.sock"
#define NOTICE_VERSION 1

enum notice_kind {
	/* The program is about to run, from its gate or from a checkpoint. */
	NOTICE_START,
	/* A process is about to join. For an audit, its arguments come along in a file, as JSON. */
	NOTICE_EXEC,
	/* That process's seccomp listener comes along, for a user's audit or for chmod. */
	NOTICE_LISTENER,
	/* `text` is "frozen" or "hibernated". */
	NOTICE_PAUSED,
	/* It is about to go on. `number` is the pid of a restored init, or 0 for a thaw. */
	NOTICE_RESUME,
	/* `text` names a limit that was hit, as a verdict does. */
	NOTICE_LIMIT,
	/* `number` is the init's exit status, from whoever reaped it. */
	NOTICE_EXITED,
	/* It is about to be removed. The monitor kills it, writes its last lines and ends. */
	NOTICE_DESTROY,
	/* It is frozen, and stays so until it has another monitor. This one ends. */
	NOTICE_RELEASE,
	/* The record has new timers. */
	NOTICE_TIMERS,
	/* A file comes along, for what egress has refused since the clock_now_us() in `text`. */
	NOTICE_DENIED_HOSTS,
	/* The profile has other hosts or headers. */
	NOTICE_EGRESS,
};

struct notice {
	uint32_t version;
	enum notice_kind kind;
	int number;
	char text[32];
};

/* The config's time limit in milliseconds; 0 for none, and for a pod's pause container. */
uint64_t container_time_limit(const char *id, const struct oci_config *config);

/* Whether this is a pod's pause container, which holds its namespaces. */
bool container_is_pod_holder(const char *id, const struct oci_config *config);

/* A pod's pause container has none; each of the others has its own. */
bool container_has_egress(const char *id, const struct oci_config *config,
			  const struct profile *profile);

bool container_needs_monitor(const char *id, const struct oci_config *config,
			     const struct profile *profile);

/* Makes no system call unless the record says `monitored`. `text` may be NULL. */
int container_notify(const struct container *container, enum notice_kind kind, int number,
		     const char *text, struct error *err);

/* These three need the config. The first gives an array, or NULL without egress or an answer. */
struct json *container_denied_hosts(const struct container *container, int64_t since_us);
int container_notify_exec(const struct container *container, const string_list *arguments,
			  struct error *err);
int container_notify_listener(const struct container *container, int listener, struct error *err);
