/* The id mappings of a user namespace. */
#pragma once

#include <sys/types.h>

#include "spec/config.h"

/* Writes them for `pid`, through newuidmap and newgidmap where the caller may not. */
int id_maps_write(pid_t pid, const oci_id_map *uids, const oci_id_map *gids, struct error *err);

/* Returns a user namespace with these mappings and no process. */
int id_maps_make_namespace(const oci_id_map *uids, const oci_id_map *gids, struct error *err);
