#include "spec/resources.h"

STRUCT_SCHEMA(device_rule, struct oci_device_rule) = {
	SCHEMA_FIELD(struct oci_device_rule, allow, "allow", schema_bool, SCHEMA_ALWAYS),
	SCHEMA_FIELD(struct oci_device_rule, type, "type", schema_string),
	SCHEMA_FIELD(struct oci_device_rule, major, "major", schema_optional_i64),
	SCHEMA_FIELD(struct oci_device_rule, minor, "minor", schema_optional_i64),
	SCHEMA_FIELD(struct oci_device_rule, access, "access", schema_string),
	{},
};

STRUCT_SCHEMA(memory, struct oci_memory) = {
	SCHEMA_FIELD(struct oci_memory, limit, "limit", schema_optional_i64),
	SCHEMA_FIELD(struct oci_memory, reservation, "reservation", schema_optional_i64),
	SCHEMA_FIELD(struct oci_memory, swap, "swap", schema_optional_i64),
	SCHEMA_FIELD(struct oci_memory, kernel, "kernel", schema_optional_i64),
	SCHEMA_FIELD(struct oci_memory, kernel_tcp, "kernelTCP", schema_optional_i64),
	SCHEMA_FIELD(struct oci_memory, swappiness, "swappiness", schema_optional_u64),
	SCHEMA_FIELD(struct oci_memory, disable_oom_killer, "disableOOMKiller",
		     schema_optional_bool),
	SCHEMA_FIELD(struct oci_memory, use_hierarchy, "useHierarchy", schema_optional_bool),
	SCHEMA_FIELD(struct oci_memory, check_before_update, "checkBeforeUpdate",
		     schema_optional_bool),
	{},
};

STRUCT_SCHEMA(cpu, struct oci_cpu) = {
	SCHEMA_FIELD(struct oci_cpu, shares, "shares", schema_optional_u64),
	SCHEMA_FIELD(struct oci_cpu, quota, "quota", schema_optional_i64),
	SCHEMA_FIELD(struct oci_cpu, burst, "burst", schema_optional_u64),
	SCHEMA_FIELD(struct oci_cpu, period, "period", schema_optional_u64),
	SCHEMA_FIELD(struct oci_cpu, realtime_runtime, "realtimeRuntime", schema_optional_i64),
	SCHEMA_FIELD(struct oci_cpu, realtime_period, "realtimePeriod", schema_optional_u64),
	SCHEMA_FIELD(struct oci_cpu, cpus, "cpus", schema_string),
	SCHEMA_FIELD(struct oci_cpu, mems, "mems", schema_string),
	SCHEMA_FIELD(struct oci_cpu, idle, "idle", schema_optional_i64),
	{},
};

STRUCT_SCHEMA(pids, struct oci_pids) = {
	SCHEMA_FIELD(struct oci_pids, limit, "limit", schema_optional_i64),
	{},
};

STRUCT_SCHEMA(weight_device, struct oci_weight_device) = {
	SCHEMA_FIELD(struct oci_weight_device, major, "major", schema_i64, SCHEMA_ALWAYS),
	SCHEMA_FIELD(struct oci_weight_device, minor, "minor", schema_i64, SCHEMA_ALWAYS),
	SCHEMA_FIELD(struct oci_weight_device, weight, "weight", schema_optional_u16),
	SCHEMA_FIELD(struct oci_weight_device, leaf_weight, "leafWeight", schema_optional_u16),
	{},
};
static const struct schema weight_devices = SCHEMA_ARRAY(weight_device);

STRUCT_SCHEMA(throttle, struct oci_throttle_device) = {
	SCHEMA_FIELD(struct oci_throttle_device, major, "major", schema_i64, SCHEMA_ALWAYS),
	SCHEMA_FIELD(struct oci_throttle_device, minor, "minor", schema_i64, SCHEMA_ALWAYS),
	SCHEMA_FIELD(struct oci_throttle_device, rate, "rate", schema_u64, SCHEMA_ALWAYS),
	{},
};
static const struct schema throttles = SCHEMA_ARRAY(throttle);

STRUCT_SCHEMA(block_io, struct oci_block_io) = {
	SCHEMA_FIELD(struct oci_block_io, weight, "weight", schema_optional_u16),
	SCHEMA_FIELD(struct oci_block_io, leaf_weight, "leafWeight", schema_optional_u16),
	SCHEMA_FIELD(struct oci_block_io, weight_device, "weightDevice", weight_devices),
	SCHEMA_FIELD(struct oci_block_io, throttle_read_bps_device, "throttleReadBpsDevice",
		     throttles),
	SCHEMA_FIELD(struct oci_block_io, throttle_write_bps_device, "throttleWriteBpsDevice",
		     throttles),
	SCHEMA_FIELD(struct oci_block_io, throttle_read_iops_device, "throttleReadIOPSDevice",
		     throttles),
	SCHEMA_FIELD(struct oci_block_io, throttle_write_iops_device, "throttleWriteIOPSDevice",
		     throttles),
	{},
};

STRUCT_SCHEMA(hugepage_limit, struct oci_hugepage_limit) = {
	SCHEMA_FIELD(struct oci_hugepage_limit, page_size, "pageSize", schema_string,
		     SCHEMA_REQUIRED),
	SCHEMA_FIELD(struct oci_hugepage_limit, limit, "limit", schema_u64, SCHEMA_ALWAYS),
	{},
};
static const struct schema hugepage_limits = SCHEMA_ARRAY(hugepage_limit);

STRUCT_SCHEMA(priority, struct oci_network_priority) = {
	SCHEMA_FIELD(struct oci_network_priority, name, "name", schema_string, SCHEMA_REQUIRED),
	SCHEMA_FIELD(struct oci_network_priority, priority, "priority", schema_u32, SCHEMA_ALWAYS),
	{},
};

STRUCT_SCHEMA(network, struct oci_network) = {
	SCHEMA_FIELD(struct oci_network, class_id, "classID", schema_optional_u32),
	SCHEMA_FIELD(struct oci_network, priorities, "priorities", SCHEMA_ARRAY(priority)),
	{},
};

STRUCT_SCHEMA(rdma, struct oci_rdma_value) = {
	SCHEMA_FIELD(struct oci_rdma_value, hca_handles, "hcaHandles", schema_optional_u32),
	SCHEMA_FIELD(struct oci_rdma_value, hca_objects, "hcaObjects", schema_optional_u32),
	{},
};

static const struct schema_field resources_fields[] = {
	SCHEMA_FIELD(struct oci_resources, devices, "devices", SCHEMA_ARRAY(device_rule)),
	SCHEMA_FIELD(struct oci_resources, memory, "memory", memory),
	SCHEMA_FIELD(struct oci_resources, cpu, "cpu", cpu),
	SCHEMA_FIELD(struct oci_resources, pids, "pids", pids),
	SCHEMA_FIELD(struct oci_resources, block_io, "blockIO", block_io),
	SCHEMA_FIELD(struct oci_resources, hugepage_limits, "hugepageLimits", hugepage_limits),
	SCHEMA_FIELD(struct oci_resources, network, "network", network),
	SCHEMA_FIELD(struct oci_resources, rdma, "rdma", SCHEMA_MAP(rdma)),
	SCHEMA_FIELD(struct oci_resources, unified, "unified", schema_string_map),
	{},
};
const struct schema oci_resources_schema = SCHEMA_STRUCT(struct oci_resources, resources_fields);
