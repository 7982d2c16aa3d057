#include "runtime/tiers/microvm/machine.h"

#define SETTING(...) SCHEMA_FIELD(struct machine_settings, __VA_ARGS__)
static const struct schema_field settings_fields[] = {
	SETTING(qemu, "qemu", schema_string, SCHEMA_REQUIRED),
	SETTING(firmware, "firmware", schema_string, SCHEMA_REQUIRED),
	SETTING(virtiofsd, "virtiofsd", schema_string, SCHEMA_REQUIRED),
	SETTING(memory, "memory", schema_u64),
	SETTING(processors, "processors", schema_u32),
	SETTING(is_emulated, "emulated", schema_bool),
	SETTING(qemu_id, "qemuId", schema_u32),
	SETTING(capabilities, "capabilities", schema_u64),
	SETTING(host_name, "hostname", schema_string),
	SETTING(has_door, "door", schema_bool),
	SETTING(has_terminal, "terminal", schema_bool),
	SETTING(has_egress, "egress", schema_bool),
	SETTING(is_copy, "copy", schema_bool),
	{},
};
const struct schema machine_settings_schema =
	SCHEMA_STRUCT(struct machine_settings, settings_fields);

STRUCT_SCHEMA(filter_schema, struct compiled_filter) = {
	SCHEMA_FIELD(struct compiled_filter, instructions, "instructions",
		     SCHEMA_ARRAY(schema_u64)),
	SCHEMA_FIELD(struct compiled_filter, flags, "flags", schema_u32),
	{},
};

#define SETUP(...) SCHEMA_FIELD(struct guest_setup, __VA_ARGS__)
static const struct schema_field setup_fields[] = {
	SETUP(config, "config", oci_config_schema, SCHEMA_REQUIRED),
	SETUP(allowlist, "allowlist", filter_schema),
	SETUP(filter, "filter", filter_schema),
	SETUP(is_hardened, "hardened", schema_bool),
	SETUP(has_door, "door", schema_bool),
	SETUP(has_egress, "egress", schema_bool),
	{},
};
const struct schema guest_setup_schema = SCHEMA_STRUCT(struct guest_setup, setup_fields);
