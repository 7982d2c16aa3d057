/* The ids that an ordinary user has to give: their own, and those of /etc/subuid and /etc/subgid.
 */
#pragma once

#include "runtime/linux/namespaces.h"

/* 0 is the caller. 1 to 65535 follow if they have that many, and newuidmap is installed. */
void id_maps_of_caller(struct arena *arena, oci_id_map *uids, oci_id_map *gids);

/* Calls `function` in a child, as the root of a user namespace with those. Root needs none. */
int run_with_all_own_ids(namespace_function *function, const void *context, struct error *err);
