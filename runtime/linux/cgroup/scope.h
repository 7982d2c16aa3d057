/* The systemd cgroup driver: a container's cgroup is a transient scope that is delegated to it. */
#pragma once

#include "runtime/linux/cgroup/files.h"
#include "runtime/linux/cgroup/properties.h"

struct scope_name {
	const char *slice;
	const char *unit;
	/* Its cgroup, beneath that of the manager. */
	const char *path;
};

/* Pure. Reads SLICE:PREFIX:NAME from the request's path, or makes a name up. */
int scope_name_parse(struct arena *arena, const struct cgroup_request *request, bool user_manager,
		     struct scope_name *name, struct error *err);

/* Fills in the unit and the directories, and on failure nothing. */
int scope_locate(struct arena *arena, const struct cgroup_request *request,
		 const cgroup_hierarchies *hierarchies, struct cgroup *cgroup, struct error *err);

int scope_start(const struct cgroup *cgroup, const struct cgroup_setup *setup,
		const cgroup_settings *settings, const struct device_policy *devices,
		struct error *err);

int scope_update(const struct cgroup *cgroup, const cgroup_settings *settings, struct error *err);

/*
 * Moves the caller into a scope of its own beside the container's. From a login session, which is
 * outside their manager's tree, a user cannot start a process in that tree.
 */
int scope_approach(const struct cgroup *cgroup, const char *role, struct error *err);

/* Fine if the unit, or its manager, is gone. */
int scope_stop(const struct cgroup *cgroup, struct error *err);

/* A connection to a systemd manager, over D-Bus. libsystemd is loaded with the first one. */
struct manager {
	struct sd_bus *bus;
};

/* `auto_manager struct manager manager = {};` */
void manager_close(struct manager *manager);
#define auto_manager __attribute__((cleanup(manager_close)))

/* `socket` is the manager's own, named "private", or that of a message bus. */
int manager_connect(const char *socket, struct manager *manager, struct error *err);

/* The cgroup that the manager's slices are in; "" for the root. */
int manager_cgroup(struct arena *arena, struct manager *manager, const char **cgroup,
		   struct error *err);

/* Returns once it runs. Fails with -EEXIST if there is a unit of that name. */
int manager_start_unit(struct manager *manager, const char *unit, const unit_properties *properties,
		       struct error *err);

int manager_change_unit(struct manager *manager, const char *unit,
			const unit_properties *properties, struct error *err);

/* Returns once it has stopped, and has the manager forget it. A missing unit is fine. */
int manager_remove_unit(struct manager *manager, const char *unit, struct error *err);
