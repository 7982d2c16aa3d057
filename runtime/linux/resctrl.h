/* linux.intelRdt: a container's share of the cache and of memory bandwidth, through resctrl. */
#pragma once

#include <sys/types.h>

#include "spec/config.h"

#define RESCTRL_ROOT "/sys/fs/resctrl"

/*
 * Decides, and changes nothing. `group` is the folder that the container's processes join, and
 * `made` gets those that are the container's own: a class named by closID outlives it.
 */
int resctrl_locate(struct arena *arena, const char *root, const struct oci_intel_rdt *rdt,
		   const char *id, const char **group, string_list *made, struct error *err);

/* Makes what is missing of `group`, and gives a new class its schemata. */
int resctrl_create(const char *group, const struct oci_intel_rdt *rdt, struct error *err);

/* `pid` has one thread, and has not run the container's program yet. */
int resctrl_join(const char *group, pid_t pid, struct error *err);

/* Writes the schemata in `rdt` to the class of `group`. */
int resctrl_update(const char *group, const struct oci_intel_rdt *rdt, struct error *err);

/* Fine on folders that were never made. */
int resctrl_destroy(const string_list *made, struct error *err);
