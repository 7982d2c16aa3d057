/* linux.resources of config.json, which is also what `update` reads. */
#pragma once

#include "base/schema.h"

struct oci_device_rule {
	bool allow;
	const char *type;
	optional_i64 major;
	optional_i64 minor;
	const char *access;
};

struct oci_memory {
	optional_i64 limit;
	optional_i64 reservation;
	/* Memory and swap together. */
	optional_i64 swap;
	optional_i64 kernel;
	optional_i64 kernel_tcp;
	optional_u64 swappiness;
	optional_bool disable_oom_killer;
	optional_bool use_hierarchy;
	optional_bool check_before_update;
};

struct oci_cpu {
	optional_u64 shares;
	optional_i64 quota;
	optional_u64 burst;
	optional_u64 period;
	optional_i64 realtime_runtime;
	optional_u64 realtime_period;
	const char *cpus;
	const char *mems;
	optional_i64 idle;
};

struct oci_pids {
	optional_i64 limit;
};

struct oci_weight_device {
	int64_t major;
	int64_t minor;
	optional_u16 weight;
	optional_u16 leaf_weight;
};

struct oci_throttle_device {
	int64_t major;
	int64_t minor;
	uint64_t rate;
};
typedef ARRAY(struct oci_throttle_device) oci_throttle_list;

struct oci_block_io {
	optional_u16 weight;
	optional_u16 leaf_weight;
	ARRAY(struct oci_weight_device) weight_device;
	oci_throttle_list throttle_read_bps_device;
	oci_throttle_list throttle_write_bps_device;
	oci_throttle_list throttle_read_iops_device;
	oci_throttle_list throttle_write_iops_device;
};

struct oci_hugepage_limit {
	const char *page_size;
	uint64_t limit;
};

struct oci_network_priority {
	const char *name;
	uint32_t priority;
};

struct oci_network {
	optional_u32 class_id;
	ARRAY(struct oci_network_priority) priorities;
};

struct oci_rdma {
	const char *key;
	struct oci_rdma_value {
		optional_u32 hca_handles;
		optional_u32 hca_objects;
	} value;
};

struct oci_resources {
	ARRAY(struct oci_device_rule) devices;
	struct oci_memory memory;
	struct oci_cpu cpu;
	struct oci_pids pids;
	struct oci_block_io block_io;
	ARRAY(struct oci_hugepage_limit) hugepage_limits;
	struct oci_network network;
	ARRAY(struct oci_rdma) rdma;
	string_map unified;
};

extern const struct schema oci_resources_schema;

/* What the text alone can show. */
int resources_check(const struct oci_resources *resources, struct error *err);
