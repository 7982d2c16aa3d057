#include "spec/resources.h"

static const struct schema_field device_rule_fields[] = {
	SCHEMA_FIELD(struct oci_device_rule, allow, "allow", schema_bool, SCHEMA_ALWAYS),
	SCHEMA_FIELD(struct oci_device_rule, type, "type", schema_string),
	SCHEMA_FIELD(struct oci_device_rule, major, "major", schema_optional_i64),
	SCHEMA_FIELD(struct oci_device_rule, minor, "minor", schema_optional_i64),
	SCHEMA_FIELD(struct oci_device_rule, access, "access", schema_string),
	{},
};
static const struct schema device_rule = SCHEMA_STRUCT(struct oci_device_rule, device_rule_fields);

static const struct schema_field memory_fields[] = {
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
static const struct schema memory = SCHEMA_STRUCT(struct oci_memory, memory_fields);

static const struct schema_field cpu_fields[] = {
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
static const struct schema cpu = SCHEMA_STRUCT(struct oci_cpu, cpu_fields);

static const struct schema_field pids_fields[] = {
	SCHEMA_FIELD(struct oci_pids, limit, "limit", schema_optional_i64),
	{},
};
static const struct schema pids = SCHEMA_STRUCT(struct oci_pids, pids_fields);

static const struct schema_field weight_device_fields[] = {
	SCHEMA_FIELD(struct oci_weight_device, major, "major", schema_i64, SCHEMA_ALWAYS),
	SCHEMA_FIELD(struct oci_weight_device, minor, "minor", schema_i64, SCHEMA_ALWAYS),
	SCHEMA_FIELD(struct oci_weight_device, weight, "weight", schema_optional_u16),
	SCHEMA_FIELD(struct oci_weight_device, leaf_weight, "leafWeight", schema_optional_u16),
	{},
};
static const struct schema weight_device =
	SCHEMA_STRUCT(struct oci_weight_device, weight_device_fields);
static const struct schema weight_devices = SCHEMA_ARRAY(weight_device);

static const struct schema_field throttle_fields[] = {
	SCHEMA_FIELD(struct oci_throttle_device, major, "major", schema_i64, SCHEMA_ALWAYS),
	SCHEMA_FIELD(struct oci_throttle_device, minor, "minor", schema_i64, SCHEMA_ALWAYS),
	SCHEMA_FIELD(struct oci_throttle_device, rate, "rate", schema_u64, SCHEMA_ALWAYS),
	{},
};
static const struct schema throttle = SCHEMA_STRUCT(struct oci_throttle_device, throttle_fields);
static const struct schema throttles = SCHEMA_ARRAY(throttle);

static const struct schema_field block_io_fields[] = {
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
static const struct schema block_io = SCHEMA_STRUCT(struct oci_block_io, block_io_fields);

static const struct schema_field hugepage_limit_fields[] = {
	SCHEMA_FIELD(struct oci_hugepage_limit, page_size, "pageSize", schema_string,
		     SCHEMA_REQUIRED),
	SCHEMA_FIELD(struct oci_hugepage_limit, limit, "limit", schema_u64, SCHEMA_ALWAYS),
	{},
};
static const struct schema hugepage_limit =
	SCHEMA_STRUCT(struct oci_hugepage_limit, hugepage_limit_fields);
static const struct schema hugepage_limits = SCHEMA_ARRAY(hugepage_limit);

static const struct schema_field priority_fields[] = {
	SCHEMA_FIELD(struct oci_network_priority, name, "name", schema_string, SCHEMA_REQUIRED),
	SCHEMA_FIELD(struct oci_network_priority, priority, "priority", schema_u32, SCHEMA_ALWAYS),
	{},
};
static const struct schema priority = SCHEMA_STRUCT(struct oci_network_priority, priority_fields);

static const struct schema_field network_fields[] = {
	SCHEMA_FIELD(struct oci_network, class_id, "classID", schema_optional_u32),
	SCHEMA_FIELD(struct oci_network, priorities, "priorities", SCHEMA_ARRAY(priority)),
	{},
};
static const struct schema network = SCHEMA_STRUCT(struct oci_network, network_fields);

static const struct schema_field rdma_fields[] = {
	SCHEMA_FIELD(struct oci_rdma_value, hca_handles, "hcaHandles", schema_optional_u32),
	SCHEMA_FIELD(struct oci_rdma_value, hca_objects, "hcaObjects", schema_optional_u32),
	{},
};
static const struct schema rdma = SCHEMA_STRUCT(struct oci_rdma_value, rdma_fields);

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
