#include <limits.h>

#include "spec/config.h"

STRUCT_SCHEMA(root, struct oci_root) = {
	SCHEMA_FIELD(struct oci_root, path, "path", schema_string, SCHEMA_REQUIRED),
	SCHEMA_FIELD(struct oci_root, readonly, "readonly", schema_bool),
	{},
};

static const struct schema mapping_size = SCHEMA_INTEGER(uint32_t, 1, UINT32_MAX);
STRUCT_SCHEMA(mapping, struct oci_id_mapping) = {
	SCHEMA_FIELD(struct oci_id_mapping, container_id, "containerID", schema_u32, SCHEMA_ALWAYS),
	SCHEMA_FIELD(struct oci_id_mapping, host_id, "hostID", schema_u32, SCHEMA_ALWAYS),
	SCHEMA_FIELD(struct oci_id_mapping, size, "size", mapping_size, SCHEMA_REQUIRED),
	{},
};

STRUCT_SCHEMA(mount, struct oci_mount) = {
	SCHEMA_FIELD(struct oci_mount, destination, "destination", schema_string, SCHEMA_REQUIRED),
	SCHEMA_FIELD(struct oci_mount, type, "type", schema_string),
	SCHEMA_FIELD(struct oci_mount, source, "source", schema_string),
	SCHEMA_FIELD(struct oci_mount, options, "options", schema_string_list),
	SCHEMA_FIELD(struct oci_mount, uid_mappings, "uidMappings", SCHEMA_ARRAY(mapping)),
	SCHEMA_FIELD(struct oci_mount, gid_mappings, "gidMappings", SCHEMA_ARRAY(mapping)),
	{},
};

static const struct schema seconds = SCHEMA_INTEGER(int, 1, INT_MAX);
static const struct schema optional_seconds = SCHEMA_OPTIONAL(seconds);
static const struct schema_field hook_fields[] = {
	SCHEMA_FIELD(struct oci_hook, path, "path", schema_string, SCHEMA_REQUIRED),
	SCHEMA_FIELD(struct oci_hook, args, "args", schema_string_list),
	SCHEMA_FIELD(struct oci_hook, env, "env", schema_string_list),
	SCHEMA_FIELD(struct oci_hook, timeout, "timeout", optional_seconds),
	{},
};
static const struct schema hook = SCHEMA_STRUCT(struct oci_hook, hook_fields);
static const struct schema hook_list = SCHEMA_ARRAY(hook);

/* In the order of enum oci_hook_kind. */
// clang-format off
#define HOOK_KIND_FIELDS(list) \
	SCHEMA_FIELD(struct oci_hooks, of[HOOK_PRESTART], "prestart", list), \
	SCHEMA_FIELD(struct oci_hooks, of[HOOK_CREATE_RUNTIME], "createRuntime", list), \
	SCHEMA_FIELD(struct oci_hooks, of[HOOK_CREATE_CONTAINER], "createContainer", list), \
	SCHEMA_FIELD(struct oci_hooks, of[HOOK_START_CONTAINER], "startContainer", list), \
	SCHEMA_FIELD(struct oci_hooks, of[HOOK_POSTSTART], "poststart", list), \
	SCHEMA_FIELD(struct oci_hooks, of[HOOK_POSTSTOP], "poststop", list)
// clang-format on

static const struct schema_field hooks_fields[] = {HOOK_KIND_FIELDS(hook_list), {}};
const struct schema oci_hooks_schema = SCHEMA_STRUCT(struct oci_hooks, hooks_fields);

static const struct schema strict_hook = SCHEMA_STRICT_STRUCT(struct oci_hook, hook_fields);
static const struct schema strict_hook_list = SCHEMA_ARRAY(strict_hook);
static const struct schema_field strict_hooks_fields[] = {HOOK_KIND_FIELDS(strict_hook_list), {}};
const struct schema strict_hooks_schema =
	SCHEMA_STRICT_STRUCT(struct oci_hooks, strict_hooks_fields);

const char *const oci_namespace_names[NAMESPACE_TYPES + 1] = {
	[NAMESPACE_USER] = "user",	 [NAMESPACE_IPC] = "ipc",   [NAMESPACE_UTS] = "uts",
	[NAMESPACE_NETWORK] = "network", [NAMESPACE_PID] = "pid",   [NAMESPACE_MOUNT] = "mount",
	[NAMESPACE_CGROUP] = "cgroup",	 [NAMESPACE_TIME] = "time",
};
static const struct schema namespace_type = SCHEMA_ENUM(oci_namespace_names);
STRUCT_SCHEMA(namespace, struct oci_namespace) = {
	SCHEMA_FIELD(struct oci_namespace, type, "type", namespace_type, SCHEMA_REQUIRED),
	SCHEMA_FIELD(struct oci_namespace, path, "path", schema_string),
	{},
};

static const struct schema nanoseconds = SCHEMA_INTEGER(uint32_t, 0, 999999999);
STRUCT_SCHEMA(time_offset, struct oci_time_offset_value) = {
	SCHEMA_FIELD(struct oci_time_offset_value, secs, "secs", schema_i64),
	SCHEMA_FIELD(struct oci_time_offset_value, nanosecs, "nanosecs", nanoseconds),
	{},
};

static const struct schema major_number = SCHEMA_INTEGER(int64_t, 0, (1 << 12) - 1);
static const struct schema minor_number = SCHEMA_INTEGER(int64_t, 0, (1 << 20) - 1);
STRUCT_SCHEMA(device, struct oci_device) = {
	SCHEMA_FIELD(struct oci_device, path, "path", schema_string, SCHEMA_REQUIRED),
	SCHEMA_FIELD(struct oci_device, type, "type", schema_string, SCHEMA_REQUIRED),
	SCHEMA_FIELD(struct oci_device, major, "major", major_number, SCHEMA_ALWAYS),
	SCHEMA_FIELD(struct oci_device, minor, "minor", minor_number, SCHEMA_ALWAYS),
	SCHEMA_FIELD(struct oci_device, file_mode, "fileMode", schema_optional_u32),
	SCHEMA_FIELD(struct oci_device, uid, "uid", schema_optional_u32),
	SCHEMA_FIELD(struct oci_device, gid, "gid", schema_optional_u32),
	{},
};

STRUCT_SCHEMA(net_device, struct oci_net_device_value) = {
	SCHEMA_FIELD(struct oci_net_device_value, name, "name", schema_string),
	{},
};

STRUCT_SCHEMA(argument, struct oci_syscall_argument) = {
	SCHEMA_FIELD(struct oci_syscall_argument, index, "index", schema_u32, SCHEMA_ALWAYS),
	SCHEMA_FIELD(struct oci_syscall_argument, value, "value", schema_u64, SCHEMA_ALWAYS),
	SCHEMA_FIELD(struct oci_syscall_argument, value_two, "valueTwo", schema_u64),
	SCHEMA_FIELD(struct oci_syscall_argument, op, "op", schema_string, SCHEMA_REQUIRED),
	{},
};

STRUCT_SCHEMA(rule, struct oci_syscall_rule) = {
	SCHEMA_FIELD(struct oci_syscall_rule, names, "names", schema_string_list, SCHEMA_ALWAYS),
	SCHEMA_FIELD(struct oci_syscall_rule, action, "action", schema_string, SCHEMA_REQUIRED),
	SCHEMA_FIELD(struct oci_syscall_rule, errno_ret, "errnoRet", schema_optional_u32),
	SCHEMA_FIELD(struct oci_syscall_rule, args, "args", SCHEMA_ARRAY(argument)),
	{},
};

STRUCT_SCHEMA(seccomp, struct oci_seccomp) = {
	SCHEMA_FIELD(struct oci_seccomp, default_action, "defaultAction", schema_string),
	SCHEMA_FIELD(struct oci_seccomp, default_errno_ret, "defaultErrnoRet", schema_optional_u32),
	SCHEMA_FIELD(struct oci_seccomp, architectures, "architectures", schema_string_list),
	SCHEMA_FIELD(struct oci_seccomp, flags, "flags", schema_string_list),
	SCHEMA_FIELD(struct oci_seccomp, listener_path, "listenerPath", schema_string),
	SCHEMA_FIELD(struct oci_seccomp, listener_metadata, "listenerMetadata", schema_string),
	SCHEMA_FIELD(struct oci_seccomp, syscalls, "syscalls", SCHEMA_ARRAY(rule)),
	{},
};

STRUCT_SCHEMA(intel_rdt, struct oci_intel_rdt) = {
	SCHEMA_FIELD(struct oci_intel_rdt, clos_id, "closID", schema_string),
	SCHEMA_FIELD(struct oci_intel_rdt, schemata, "schemata", schema_string_list),
	SCHEMA_FIELD(struct oci_intel_rdt, l3_cache_schema, "l3CacheSchema", schema_string),
	SCHEMA_FIELD(struct oci_intel_rdt, mem_bw_schema, "memBwSchema", schema_string),
	SCHEMA_FIELD(struct oci_intel_rdt, enable_monitoring, "enableMonitoring", schema_bool),
	{},
};

STRUCT_SCHEMA(memory_policy, struct oci_memory_policy) = {
	SCHEMA_FIELD(struct oci_memory_policy, mode, "mode", schema_string, SCHEMA_REQUIRED),
	SCHEMA_FIELD(struct oci_memory_policy, nodes, "nodes", schema_string),
	SCHEMA_FIELD(struct oci_memory_policy, flags, "flags", schema_string_list),
	{},
};
static const struct schema memory_policy_pointer = SCHEMA_POINTER(memory_policy);

STRUCT_SCHEMA(personality, struct oci_personality) = {
	SCHEMA_FIELD(struct oci_personality, domain, "domain", schema_string, SCHEMA_REQUIRED),
	SCHEMA_FIELD(struct oci_personality, flags, "flags", schema_string_list),
	{},
};

STRUCT_SCHEMA(os, struct oci_linux) = {
	SCHEMA_FIELD(struct oci_linux, uid_mappings, "uidMappings", SCHEMA_ARRAY(mapping)),
	SCHEMA_FIELD(struct oci_linux, gid_mappings, "gidMappings", SCHEMA_ARRAY(mapping)),
	SCHEMA_FIELD(struct oci_linux, sysctl, "sysctl", schema_string_map),
	SCHEMA_FIELD(struct oci_linux, resources, "resources", oci_resources_schema),
	SCHEMA_FIELD(struct oci_linux, cgroups_path, "cgroupsPath", schema_string),
	SCHEMA_FIELD(struct oci_linux, namespaces, "namespaces", SCHEMA_ARRAY(namespace)),
	SCHEMA_FIELD(struct oci_linux, time_offsets, "timeOffsets", SCHEMA_MAP(time_offset)),
	SCHEMA_FIELD(struct oci_linux, devices, "devices", SCHEMA_ARRAY(device)),
	SCHEMA_FIELD(struct oci_linux, net_devices, "netDevices", SCHEMA_MAP(net_device)),
	SCHEMA_FIELD(struct oci_linux, seccomp, "seccomp", SCHEMA_POINTER(seccomp)),
	SCHEMA_FIELD(struct oci_linux, rootfs_propagation, "rootfsPropagation", schema_string),
	SCHEMA_FIELD(struct oci_linux, masked_paths, "maskedPaths", schema_string_list),
	SCHEMA_FIELD(struct oci_linux, readonly_paths, "readonlyPaths", schema_string_list),
	SCHEMA_FIELD(struct oci_linux, mount_label, "mountLabel", schema_string),
	SCHEMA_FIELD(struct oci_linux, intel_rdt, "intelRdt", SCHEMA_POINTER(intel_rdt)),
	SCHEMA_FIELD(struct oci_linux, memory_policy, "memoryPolicy", memory_policy_pointer),
	SCHEMA_FIELD(struct oci_linux, personality, "personality", SCHEMA_POINTER(personality)),
	{},
};

static const struct schema_field config_fields[] = {
	SCHEMA_FIELD(struct oci_config, oci_version, "ociVersion", schema_string, SCHEMA_REQUIRED),
	SCHEMA_FIELD(struct oci_config, process, "process", SCHEMA_POINTER(oci_process_schema)),
	SCHEMA_FIELD(struct oci_config, root, "root", root, SCHEMA_REQUIRED),
	SCHEMA_FIELD(struct oci_config, hostname, "hostname", schema_string),
	SCHEMA_FIELD(struct oci_config, domainname, "domainname", schema_string),
	SCHEMA_FIELD(struct oci_config, mounts, "mounts", SCHEMA_ARRAY(mount)),
	SCHEMA_FIELD(struct oci_config, hooks, "hooks", oci_hooks_schema),
	SCHEMA_FIELD(struct oci_config, annotations, "annotations", schema_string_map),
	SCHEMA_FIELD(struct oci_config, os, "linux", os),
	{},
};
const struct schema oci_config_schema = SCHEMA_STRUCT(struct oci_config, config_fields);
