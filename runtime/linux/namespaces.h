/* Finding, joining and setting up namespaces. */
#pragma once

#include <sys/types.h>

#include "spec/config.h"

/* Returns a descriptor of a namespace of `pid`. */
int namespace_open(pid_t pid, enum oci_namespace_type type, struct error *err);

/* The CLONE_NEW flags of the namespaces in which `pid` is and this process is not. */
int namespaces_differing(pid_t pid, uint64_t *flags, struct error *err);

/* Descriptors of the namespaces that a config names by path; -1 for the others. */
struct namespace_set {
	int of[NAMESPACE_TYPES];
};

/* Always fills `set`, to be closed. It leaves out a user namespace that the caller is in. */
int namespaces_open(const struct oci_config *config, struct namespace_set *set, struct error *err);
void namespaces_close(struct namespace_set *set);

/* Joins and closes those of `set` whose CLONE_NEW flag is in `flags`. */
int namespaces_join(struct namespace_set *set, uint64_t flags, struct error *err);

/* Gives the caller's UTS namespace the config's host name and domain name. */
int namespace_set_names(const struct oci_config *config, struct error *err);

/* Makes a time namespace with the config's offsets for its children. `proc` is procfs_open()'s. */
int namespace_make_time(int proc, const struct oci_config *config, struct error *err);

/* Writes the id mappings of `pid`, through newuidmap and newgidmap where the caller may not. */
int id_maps_write(pid_t pid, const oci_id_map *uids, const oci_id_map *gids, struct error *err);

/* Returns a user namespace with these mappings and no process. */
int id_maps_make_namespace(const oci_id_map *uids, const oci_id_map *gids, struct error *err);

/* The same for mapping a root file system to a leased range. */
int id_maps_make_for_root(const struct oci_linux *os, struct error *err);

bool id_maps_are_equal(const oci_id_map *one, const oci_id_map *other);

/* Appends the mappings of the user namespace at `path`, as the caller sees them. */
int id_maps_read(struct arena *arena, const char *path, oci_id_map *uids, oci_id_map *gids,
		 struct error *err);

/*
 * Calls a function in a child, and returns what that did. `target` and `flags` are as for setns(),
 * or with NEW_NAMESPACE as for unshare(). The second is for a function that returns a descriptor.
 */
#define NEW_NAMESPACE INT32_MIN
typedef int namespace_function(const void *context, struct error *err);
int run_in_namespaces(int target, int flags, namespace_function *function, const void *context,
		      struct error *err);
int open_in_namespaces(int target, int flags, namespace_function *function, const void *context,
		       struct error *err);
