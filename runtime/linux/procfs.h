/*
 * Writes to /proc through a handle that the container never had: a descriptor of the runtime's own
 * procfs, opened before any namespace is entered. No lookup in it may cross a mount.
 */
#pragma once

#include "spec/config.h"

/* Refuses the /proc of another PID namespace than the caller's. */
int procfs_open(struct error *err);

/* Takes a path such as "thread-self/attr/exec", and fails with a negative errno. */
int procfs_write(int proc, const char *path, const char *value);

/* Sets a sysctl of the calling process's namespaces. */
int procfs_set_sysctl(int proc, const char *key, const char *value, struct error *err);

/*
 * Returns a new proc file system, attached nowhere. A user namespace can mount one of its own only
 * while it has one of which no part is covered, and systemd or an engine may have covered the
 * host's.
 */
int procfs_make_whole(struct error *err);
