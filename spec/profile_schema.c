#include "spec/profile.h"

#include <stdio.h>
#include <stdlib.h>

#include "spec/limit.h"

#define STORED_VERSION "1"

static int decode_limit(enum limit_unit unit, const struct json *value, void *out,
			struct error *err)
{
	char plain[32];

	if (value->type != JSON_NUMBER && value->type != JSON_STRING)
		return refuse(err, "expected a number or a string");
	if (value->type == JSON_STRING || !strpbrk(value->text, "eE"))
		return limit_parse(unit, value->text, out, err);
	/* Some JSON writers choose an exponent, as in 1e+09. */
	errno = 0;
	snprintf(plain, sizeof(plain), "%.15g", strtod(value->text, NULL));
	return limit_parse(unit, errno == ERANGE ? value->text : plain, out, err);
}

#define LIMIT_SCHEMA(name, unit)                                                         \
	static int decode_##name(__attribute__((unused)) struct arena *arena,            \
				 const struct json *value, void *out, struct error *err) \
	{                                                                                \
		return decode_limit(unit, value, out, err);                              \
	}                                                                                \
	static const struct schema name = SCHEMA_CUSTOM(uint64_t, decode_##name, NULL)

LIMIT_SCHEMA(size, LIMIT_BYTES);
LIMIT_SCHEMA(cpus, LIMIT_MILLICPUS);
LIMIT_SCHEMA(count, LIMIT_COUNT);
LIMIT_SCHEMA(duration, LIMIT_MILLISECONDS);

/* A stated 0 is no limit, as for the others, and so is not the default. */
static int decode_size_or_none(struct arena *arena, const struct json *value, void *out,
			       struct error *err)
{
	uint64_t *bytes = out;
	int result = decode_size(arena, value, bytes, err);

	if (result == 0 && *bytes == 0)
		*bytes = INT64_MAX;
	return result;
}
static const struct schema size_or_none = SCHEMA_CUSTOM(uint64_t, decode_size_or_none, NULL);

static const struct schema_field written_limit_fields[] = {
	SCHEMA_FIELD(struct profile_limits, memory, "memory", size),
	SCHEMA_FIELD(struct profile_limits, millicpus, "cpus", cpus),
	SCHEMA_FIELD(struct profile_limits, pids, "pids", count),
	SCHEMA_FIELD(struct profile_limits, file_size, "fileSize", size),
	SCHEMA_FIELD(struct profile_limits, disk, "disk", size),
	SCHEMA_FIELD(struct profile_limits, timeout_ms, "timeout", duration),
	{},
};
static const struct schema written_limits =
	SCHEMA_STRICT_STRUCT(struct profile_limits, written_limit_fields);

STRUCT_SCHEMA(stored_limits, struct profile_limits) = {
	SCHEMA_FIELD(struct profile_limits, memory, "memory", schema_u64),
	SCHEMA_FIELD(struct profile_limits, millicpus, "millicpus", schema_u64),
	SCHEMA_FIELD(struct profile_limits, pids, "pids", schema_u64),
	SCHEMA_FIELD(struct profile_limits, file_size, "fileSize", schema_u64),
	SCHEMA_FIELD(struct profile_limits, disk, "disk", schema_u64),
	SCHEMA_FIELD(struct profile_limits, timeout_ms, "timeoutMs", schema_u64),
	{},
};

static const char *const network_names[] = {"none", "config", NULL};
static const char *const pause_names[] = {"hibernate", "freeze", NULL};
static const char *const isolation_names[] = {"namespaces", "gvisor", "microvm", NULL};
static const struct schema network = SCHEMA_ENUM(network_names);
static const struct schema pause_mode = SCHEMA_ENUM(pause_names);
const struct schema profile_isolation_schema = SCHEMA_ENUM(isolation_names);

// clang-format off
#define PROFILE_FIELDS(limits_schema, size_schema, hooks_schema) \
	SCHEMA_FIELD(struct profile, network, "network", network, SCHEMA_ALWAYS), \
	SCHEMA_FIELD(struct profile, readonly_root, "readonlyRoot", schema_bool, SCHEMA_ALWAYS), \
	SCHEMA_FIELD(struct profile, writable_paths, "writablePaths", schema_string_list), \
	SCHEMA_FIELD(struct profile, capabilities, "capabilities", schema_string_list), \
	SCHEMA_FIELD(struct profile, devices, "devices", schema_string_list), \
	SCHEMA_FIELD(struct profile, allow_syscalls, "allowSyscalls", schema_string_list), \
	SCHEMA_FIELD(struct profile, service_account_token, "serviceAccountToken", schema_bool), \
	SCHEMA_FIELD(struct profile, limits, "limits", limits_schema), \
	SCHEMA_FIELD(struct profile, ceilings, "ceilings", limits_schema), \
	SCHEMA_FIELD(struct profile, pause, "pause", pause_mode, SCHEMA_ALWAYS), \
	SCHEMA_FIELD(struct profile, hibernation_directory, "hibernationDirectory", schema_string), \
	SCHEMA_FIELD(struct profile, hibernation_limit, "hibernationLimit", size_schema), \
	SCHEMA_FIELD(struct profile, checkpoint_tcp, "checkpointTcp", schema_bool), \
	SCHEMA_FIELD(struct profile, allow_hosts, "allowHosts", schema_string_list), \
	SCHEMA_FIELD(struct profile, allow_private, "allowPrivate", schema_string_list), \
	SCHEMA_FIELD(struct profile, inject_headers, "injectHeaders", schema_string_map), \
	SCHEMA_FIELD(struct profile, egress_ca, "egressCa", schema_string), \
	SCHEMA_FIELD(struct profile, audit, "audit", schema_string), \
	SCHEMA_FIELD(struct profile, hooks, "hooks", hooks_schema), \
	SCHEMA_FIELD(struct profile, user_namespace, "userNamespace", schema_bool), \
	SCHEMA_FIELD(struct profile, warm_start, "warmStart", schema_bool), \
	SCHEMA_FIELD(struct profile, microvm_emulate, "microvmEmulate", schema_bool), \
	SCHEMA_FIELD(struct profile, isolation, "isolation", profile_isolation_schema, SCHEMA_ALWAYS)
// clang-format on

static const struct schema_field parent_fields[] = {
	SCHEMA_FIELD(struct profile, extends, "extends", schema_string),
	{},
};
const struct schema profile_parent_schema = SCHEMA_STRUCT(struct profile, parent_fields);

static const struct schema_field file_fields[] = {
	SCHEMA_FIELD(struct profile, extends, "extends", schema_string),
	SCHEMA_FIELD(struct profile, enforce, "enforce", schema_optional_bool),
	PROFILE_FIELDS(written_limits, size_or_none, strict_hooks_schema),
	{},
};
const struct schema profile_file_schema = SCHEMA_STRICT_STRUCT(struct profile, file_fields);

static int decode_version(__attribute__((unused)) struct arena *arena, const struct json *value,
			  __attribute__((unused)) void *out, struct error *err)
{
	return text_is(value->text, STORED_VERSION)
		       ? 0
		       : refuse(err, "was written by another version of runcage");
}

static struct json *encode_version(struct arena *arena, __attribute__((unused)) const void *in)
{
	return json_add_number(arena, NULL, NULL, STORED_VERSION);
}
static const struct schema version = SCHEMA_CUSTOM(char, decode_version, encode_version);

static const struct schema_field stored_fields[] = {
	{"version", 0, &version, SCHEMA_REQUIRED},
	SCHEMA_FIELD(struct profile, name, "name", schema_string, SCHEMA_REQUIRED),
	SCHEMA_FIELD(struct profile, hardened, "hardened", schema_bool, SCHEMA_REQUIRED),
	PROFILE_FIELDS(stored_limits, schema_u64, oci_hooks_schema),
	SCHEMA_FIELD(struct profile, unenforced, "unenforced",
		     SCHEMA_POINTER(stored_profile_schema)),
	{},
};
const struct schema stored_profile_schema = SCHEMA_STRUCT(struct profile, stored_fields);
