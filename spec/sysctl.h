/* The keys of linux.sysctl: which file each one names, and which namespace confines it. */
#pragma once

#include "spec/config.h"

/* The file beneath /proc/sys. Dots or slashes separate the parts of a key, as in sysctl(8). */
char *sysctl_path(struct arena *arena, const char *key);

/* NAMESPACE_TYPES for a key that would change the whole host. */
enum oci_namespace_type sysctl_namespace(struct arena *arena, const char *key);
