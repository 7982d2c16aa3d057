/* Calls to a systemd manager over D-Bus. libsystemd is loaded with the first connection. */
#pragma once

#include "runtime/linux/cgroup/properties.h"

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
