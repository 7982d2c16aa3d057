/* The cgroup hierarchies that the host has mounted, and where a process is in each. */
#pragma once

#include "runtime/linux/cgroup/cgroup.h"

#define CGROUP_ROOT "/sys/fs/cgroup"

struct cgroup_hierarchy {
	const char *controllers;
	const char *mount;
	/* The process's cgroup, from the top of the reader's cgroup namespace. */
	const char *cgroup;
};
typedef ARRAY(struct cgroup_hierarchy) cgroup_hierarchies;

/* For the text of /proc/PID/cgroup, which has no `mount`. */
cgroup_hierarchies cgroup_parse_membership(struct arena *arena, char *text);

/*
 * Finds the mount of a hierarchy in the text of mountinfo: the one at `*mount`, or else the first.
 * `*root` gets the cgroup that the mount shows at its top.
 */
bool cgroup_parse_mounts(struct arena *arena, char *text, const char *controllers,
			 const char **mount, const char **root);

/* Those that are mounted, with the caller's place in each. */
int cgroup_find_hierarchies(struct arena *arena, enum cgroup_layout *layout,
			    cgroup_hierarchies *hierarchies, struct error *err);

/* The folder of a cgroup as /proc names it, or the top of the mount if it is out of sight. */
const char *cgroup_folder_of(struct arena *arena, const struct cgroup_hierarchy *hierarchy);

/* The folder of the v2 cgroup that `process`, a pid or "self", is in. NULL on failure. */
const char *cgroup_v2_folder_of(struct arena *arena, const char *mount, const char *process);

/* Whether the caller may move its children into a v2 cgroup, or into one to be made, at `path`. */
bool cgroup_can_move_to(struct arena *arena, const char *mount, const char *path);
