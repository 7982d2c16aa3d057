/*
 * The properties of a container's systemd scope. On a reload systemd writes a unit's limits to its
 * cgroup again, so it has to know each one that it would otherwise reset.
 */
#pragma once

#include "runtime/linux/cgroup/devices.h"
#include "runtime/linux/cgroup/settings.h"

/* A D-Bus value, and the text in which an annotation gives one: GVariant's, as in "uint64 5". */
struct variant {
	/* Its D-Bus type, such as "t", "as" or "(ss)". */
	const char *type;
	/* An integer of any width or sign, or a boolean. */
	uint64_t number;
	double real;
	const char *text;
	/* Of an array or a tuple. */
	ARRAY(struct variant) items;
};

/* Takes booleans, numbers, strings, and arrays and tuples of them. */
int variant_parse(struct arena *arena, const char *text, struct variant *value, struct error *err);

struct unit_property {
	const char *name;
	struct variant value;
	/* Whether a manager before version 253 may refuse it. */
	bool recent;
};
typedef ARRAY(struct unit_property) unit_properties;

/* Each of these adds to `properties`, where the last of a name counts. */

struct unit_property *properties_add(struct arena *arena, unit_properties *properties,
				     const char *name, struct variant value);

void properties_from_settings(struct arena *arena, const cgroup_settings *settings,
			      unit_properties *properties);

/* For v1; on v2 systemd leaves runcage's program alone. `drivers` is /proc/devices. */
void properties_from_devices(struct arena *arena, const struct device_policy *policy,
			     const char *drivers, unit_properties *properties);

/* For org.systemd.property.NAME. */
int properties_from_annotations(struct arena *arena, const string_map *annotations,
				unit_properties *properties, struct error *err);
