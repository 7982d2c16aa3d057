/*
 * A network, IPC or UTS namespace that was made outside a container's user namespace is foreign to
 * it: the container's root can neither configure it nor mount what shows it. These do so for it.
 */
#pragma once

#include "runtime/linux/mount/calls.h"

/* The namespace that a file system of this type shows, or NAMESPACE_TYPES. */
enum oci_namespace_type foreign_namespace_of(const char *type);

/* Returns a new tree of the sysfs or mqueue of `step`. `target` is a pidfd, that namespace, or -1
 * for the caller's. */
int foreign_mount(int target, const struct mount_step *step, struct error *err);

/* For a caller that is in the namespace. `proc` is procfs_open()'s. */
int foreign_set_sysctl(int proc, const struct oci_linux *os, const char *key, const char *value,
		       struct error *err);

/* Sets the config's sysctl `index`, or with FOREIGN_NAMES its host and domain name. */
#define FOREIGN_NAMES (-1)
int foreign_configure(int pidfd, const struct oci_config *config, int index, struct error *err);
